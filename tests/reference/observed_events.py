"""Expected boundaries where the observed events differ from a plan of 387, from rpact 4.4.0.

Interim looks spend alpha at events / 387, and the last look spends the remainder. The correlations
come from the observed events. gsDesign 3.9.0 gives the same z boundaries to 1e-7.
"""

OBSERVED_EVENTS = {
    "as_planned": [129, 258, 387],
    "interims_moved": [150, 240, 387],
    "overrun": [150, 285, 410],
    "underrun": [150, 285, 360],
    "extra_look": [100, 205, 285, 393],
}

# By spending function and case, with sf = sfLDOF, sfLDPocock, or sfHSD with param = -4:
# alpha_spent <- sf(0.025, c(head(events, -1) / 387, 1), param)$spend
ALPHA_SPENT = {
    ("obrien-fleming", "as_planned"): [0.0001035057, 0.0060483891, 0.02499999],
    ("obrien-fleming", "interims_moved"): [0.0003179409, 0.0044240442, 0.025],
    ("obrien-fleming", "overrun"): [0.0003179409, 0.0090046284, 0.02499999],
    ("obrien-fleming", "underrun"): [0.0003179409, 0.0090046284, 0.02499999],
    ("obrien-fleming", "extra_look"): [1.03677e-05, 0.0020725836, 0.0090046284, 0.02499999],
    ("pocock", "as_planned"): [0.0113208106, 0.0190845629, 0.02499999],
    ("pocock", "interims_moved"): [0.0127606492, 0.0181355322, 0.02499999],
    ("pocock", "overrun"): [0.0127606492, 0.0204437985, 0.025],
    ("pocock", "underrun"): [0.0127606492, 0.0204437985, 0.025],
    ("pocock", "extra_look"): [0.0091854342, 0.0161802114, 0.0204437985, 0.025],
    ("hsd(-4)", "as_planned"): [0.0013030617, 0.0062464451, 0.02499999],
    ("hsd(-4)", "interims_moved"): [0.0017320079, 0.005106833, 0.02499999],
    ("hsd(-4)", "overrun"): [0.0017320079, 0.008407318, 0.025],
    ("hsd(-4)", "underrun"): [0.0017320079, 0.008407318, 0.025],
    ("hsd(-4)", "extra_look"): [0.0008447794, 0.0034150763, 0.008407318, 0.02499999],
}

# getDesignGroupSequential(
#   alpha = 0.025, sided = 1, informationRates = events / max(events),
#   typeOfDesign = "asUser", userAlphaSpending = alpha_spent)$criticalValues
Z_UPPER = {
    ("obrien-fleming", "as_planned"): [3.7103029, 2.5114275, 1.9930475],
    ("obrien-fleming", "interims_moved"): [3.415829, 2.626167, 1.9846408],
    ("obrien-fleming", "overrun"): [3.415829, 2.3699029, 2.0183862],
    ("obrien-fleming", "underrun"): [3.415829, 2.3699029, 1.9961219],
    ("obrien-fleming", "extra_look"): [4.2568203, 2.8674746, 2.3930322, 2.0136961],
    ("pocock", "as_planned"): [2.2794282, 2.2949111, 2.2959396],
    ("pocock", "interims_moved"): [2.2334194, 2.3492712, 2.2767627],
    ("pocock", "overrun"): [2.2334194, 2.2793522, 2.3467513],
    ("pocock", "underrun"): [2.2334194, 2.2793522, 2.2889462],
    ("pocock", "extra_look"): [2.3580571, 2.3485717, 2.382137, 2.3509369],
    ("hsd(-4)", "as_planned"): [3.0107395, 2.5465306, 1.9992264],
    ("hsd(-4)", "interims_moved"): [2.923247, 2.6416213, 1.9945374],
    ("hsd(-4)", "overrun"): [2.923247, 2.435476, 2.0166591],
    ("hsd(-4)", "underrun"): [2.923247, 2.435476, 1.9975763],
    ("hsd(-4)", "extra_look"): [3.139986, 2.7675374, 2.4721291, 2.0140473],
}
