"""Plan a sequential trial, then monitor a real one: interferon gamma in CGD."""

import bfcox

rule = {"prior": "normal(0, 1)", "alternative": "less", "upper": 20, "lower": 1 / 20}

# Before the trial: how often does this rule stop, with no effect and with a large one?
print(bfcox.design(n=128, accrual=205, median=350, hr=[1, 0.4], every=4, max_events=44, **rule))

# During it: a look on each date with an event, using only what was known by then.
trial = bfcox.example("cgd")
columns = {"enrolled": "enrolled", "end": "ended", "event": "infection", "arm": "arm"}
monitoring = bfcox.monitor(trial, **columns, control="placebo", **rule)
print(f"\n{monitoring}")
bfcox.plot(monitoring).figure.savefig("monitoring.png")

# For the board: one page, as things stood on the day of the stop.
stop_date = monitoring.stopped_at.date
print(
    bfcox.report(
        trial, **columns, control="placebo", **rule, cutoff=stop_date, output="report.html"
    )
)
