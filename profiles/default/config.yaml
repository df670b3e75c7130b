# The default scheduler takes minutes over thousands of small jobs.
scheduler: greedy
# One broken model does not stop the others.
keep-going: true
rerun-incomplete: true
