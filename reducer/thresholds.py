"""The numbers that steer a shrink, each with its reason. A back end's own numbers stand in its package."""

# Time limits

# A candidate is smaller than the best case, so one that takes this many times as long, plus the slack, is not on its
# way to the same failure.
SLOWER, SLACK_SECONDS = 5, 2.0
RECENT_FAILING, RECENT_ENDING = 4, 8  # Runs get quicker as the case shrinks, so only so many set the next time-out.
CONTROL_SLACK_SECONDS = 60  # A control runs to its end, which may be far beyond the place where the input failed.
PATIENCE_AGAIN = 3  # A candidate that timed out gets this many times longer when it is asked again.
# In the search for a hang, a candidate counts as hanging when it outlasts those that ended by this factor.
OUTLASTS, SHORTEST_HANG_SECONDS = 8, 0.5
SLOW_RUN_SECONDS = 1.0  # Beyond this, a run costs more than the bookkeeping that may save it.
NOTABLY_SLOWER = 5  # Where two sides give equal results, so unequal a time is worth telling.
BUDGET_GRACE = 0.05  # The last steps may overrun the budget by this share. Then all but the confirmation is cut off.

# Flaky failures

RARER = 5  # A candidate that fails this many times less often than the input is refused.
ODDS = 200  # These are the odds against a wrong answer, either way.
RATE_CAUTION = 0.85  # A measured rate is an estimate, so the tests assume this share of it.
# Fifty runs miss a failure of rate 0.1 once in 200 times. Of slow runs there are only as many as fit the time.
INPUT_TRIES, INPUT_TRY_SECONDS = 50, 8.0
TRIAGE_TRIES = 12  # A triage may have thousands of passing inputs. So many runs find 99 of 100 failures of rate 1/3.
BAD_POINTER_TRIES = 8  # Where a bad pointer faults, and whether it does, depends on the heap.
CONFIRMATION_SECONDS = 20  # A steady failure that has not shown in cold runs of so long will not show.
# Steadiness is checked once a run is this cheap, or after so many calls that two more do not matter, or at the end.
CHEAP_RUN_SECONDS, LONG_SEARCH_CALLS = 0.15, 60
# While each gain is this large beside what is left, the failure seems steady, and no check of that holds the gains up.
LARGE_GAIN = 0.4
# From fewer runs or hits, the estimate of a rate is easily twice the truth, and good candidates seem too rare.
RATE_RUNS, RATE_HITS = 30, 8
MOST_RATE_RUNS, RATE_SECONDS, RATE_BUDGET_SHARE = 900, 30, 0.3  # Measuring a rate must leave time for the search.

# Bad pointers

PLACE_LOOKS = 2  # A new place of a fault is looked for in a known case this often, as each look costs two runs.
POISONED_TRIES = 3  # Even on a poisoned heap, a fault that has several places may need so many runs to show one.
HEAP_SIZE_BITS = 2  # A case that is smaller by this power of two has another heap, so it is looked at anew.

# Outages

# The best case is run again after this many refusals in a row that have one doubtful error, or of any kind.
SAME_ERRORS, REFUSALS = 3, 40
OUTAGE_PAUSES: tuple[float, ...] = (0, 0.5, 1, 3)  # A licence server or a rebuilt tool is often back within seconds.

# Workers

CALLS_BETWEEN_AUDITS = 15  # This is for each worker, as running the controls holds up all of them.
SPARE_WORKERS_FROM = 4  # With fewer workers, the search would miss one that did something else.
GAIN_BURST_SECONDS = 0.05  # Gains come in bursts, and only the last of a burst is worth an early confirmation.
