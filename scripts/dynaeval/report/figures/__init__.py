"""The figures. Only the job that draws them imports matplotlib."""
