import pytest

from dynaeval.scoring.reading.rates import read_rates

FIRST, SECOND = "from 2006 to 2009", "from 2009 to 2011"


@pytest.mark.parametrize(
    ("report", "first", "second"),
    [
        (f"It shrank by 2% {FIRST} and by 3% {SECOND}", -2, -3),
        (f"It fell 2% {FIRST}, then 3% {SECOND}.", -2, -3),
        (f"It shrank by 2% {FIRST} and shrank again by 3% {SECOND}.", -2, -3),
        (f"It shrank by 2% {FIRST}. Then by another 3% {SECOND}.", -2, -3),
        (f"A decrease of 2% {FIRST}, followed by 3% {SECOND}.", -2, -3),
        ("It declined by 2% and 3% in 2006-2009 and 2009-2011, respectively.", -2, -3),
        ("In 2006-2009 and 2009-2011 it lost 2% and 3%.", -2, -3),
        ("The area shrank:\n- 2006-2009: 2%.\n- 2009-2011: 3%.", -2, -3),
        (f"It grew by 2% {FIRST} and by 3% {SECOND}.", 2, 3),
        (f"It grew by 2% {FIRST} before shrinking by 3% {SECOND}.", 2, -3),
        (f"It shrank by 2% {FIRST} but rebounded by 3% {SECOND}.", -2, 3),
        (f"A 2% loss {FIRST} and a 3% rise {SECOND}.", -2, 3),
        (f"It shrank by 2% {FIRST}, then +3% {SECOND}.", -2, 3),
        (f"It shrank by 2% {FIRST}. The rate {SECOND} was 3%.", -2, 3),
        (f"-2% {FIRST} and 3% {SECOND}", -2, 3),
        ("2006-2009: 2% decrease\n2009-2011: 3%", -2, 3),
        (f"It shrank by 2% {FIRST} and was unchanged {SECOND}.", -2, 0),
        (f"It shrank by 1-3% {FIRST} and by 2 to 4% {SECOND}.", -2, -3),
    ],
)
def test_each_rate_has_the_sign_of_the_verb_that_governs_it(report, first, second):
    assert read_rates(report).periods == {(2006, 2009): first, (2009, 2011): second}
