"""Published posterior summaries of the BUGS examples Leuk and LeukFr, on the Freireich data.

Each is a MultiBUGS run of 20,000 draws after 1,000 of burn-in:
https://www.multibugs.org/examples/latest/Leuk.html and Leukfr.html.
`beta` is the log HR of placebo against 6-MP, and `S.*[j]` is survival at the j-th event time.
"""

from typing import NamedTuple


class NodeSummary(NamedTuple):
    mean: float
    sd: float
    mc_error: float


BUGS_SUMMARIES = {
    "Leuk": {
        "S.placebo[1]": NodeSummary(0.9261, 0.04975, 0.0003619),
        "S.placebo[2]": NodeSummary(0.8528, 0.06777, 0.0004546),
        "S.placebo[3]": NodeSummary(0.815, 0.07448, 0.0004954),
        "S.placebo[4]": NodeSummary(0.7411, 0.08472, 0.0006088),
        "S.placebo[5]": NodeSummary(0.6683, 0.0917, 0.0006832),
        "S.placebo[6]": NodeSummary(0.5622, 0.09729, 0.0007064),
        "S.placebo[7]": NodeSummary(0.5284, 0.09789, 0.0006676),
        "S.placebo[8]": NodeSummary(0.4134, 0.09427, 0.0006543),
        "S.placebo[9]": NodeSummary(0.3798, 0.09312, 0.0006452),
        "S.placebo[10]": NodeSummary(0.3195, 0.08946, 0.0006295),
        "S.placebo[11]": NodeSummary(0.2573, 0.08436, 0.000617),
        "S.placebo[12]": NodeSummary(0.2243, 0.08181, 0.0006195),
        "S.placebo[13]": NodeSummary(0.1943, 0.07767, 0.0005888),
        "S.placebo[14]": NodeSummary(0.1649, 0.0731, 0.0005552),
        "S.placebo[15]": NodeSummary(0.1388, 0.06783, 0.0005122),
        "S.placebo[16]": NodeSummary(0.08618, 0.05458, 0.0004517),
        "S.placebo[17]": NodeSummary(0.04396, 0.03866, 0.0003223),
        "S.treat[1]": NodeSummary(0.9826, 0.01388, 0.0001191),
        "S.treat[2]": NodeSummary(0.9644, 0.02138, 0.0001904),
        "S.treat[3]": NodeSummary(0.9545, 0.02505, 0.0002306),
        "S.treat[4]": NodeSummary(0.934, 0.03211, 0.0003145),
        "S.treat[5]": NodeSummary(0.9124, 0.03888, 0.0003923),
        "S.treat[6]": NodeSummary(0.8773, 0.04905, 0.0005258),
        "S.treat[7]": NodeSummary(0.8651, 0.05248, 0.0005787),
        "S.treat[8]": NodeSummary(0.8182, 0.06451, 0.000732),
        "S.treat[9]": NodeSummary(0.8026, 0.06854, 0.0007908),
        "S.treat[10]": NodeSummary(0.7716, 0.07596, 0.0008885),
        "S.treat[11]": NodeSummary(0.7344, 0.08437, 0.001006),
        "S.treat[12]": NodeSummary(0.7115, 0.08865, 0.001041),
        "S.treat[13]": NodeSummary(0.6884, 0.09284, 0.001099),
        "S.treat[14]": NodeSummary(0.6626, 0.097, 0.001129),
        "S.treat[15]": NodeSummary(0.6363, 0.1014, 0.001175),
        "S.treat[16]": NodeSummary(0.5668, 0.1117, 0.001256),
        "S.treat[17]": NodeSummary(0.4767, 0.1198, 0.001259),
        "beta": NodeSummary(1.542, 0.4165, 0.005079),
    },
    "Leukfr": {
        "S.placebo[1]": NodeSummary(0.9289, 0.04853, 0.0003949),
        "S.placebo[2]": NodeSummary(0.8569, 0.06683, 0.00053),
        "S.placebo[3]": NodeSummary(0.8193, 0.07434, 0.0005738),
        "S.placebo[4]": NodeSummary(0.7467, 0.08489, 0.0006781),
        "S.placebo[5]": NodeSummary(0.6736, 0.09265, 0.0007157),
        "S.placebo[6]": NodeSummary(0.5648, 0.1004, 0.0008024),
        "S.placebo[7]": NodeSummary(0.5305, 0.1014, 0.0008303),
        "S.placebo[8]": NodeSummary(0.4135, 0.0988, 0.0008185),
        "S.placebo[9]": NodeSummary(0.3794, 0.0983, 0.0008192),
        "S.placebo[10]": NodeSummary(0.3175, 0.09501, 0.000824),
        "S.placebo[11]": NodeSummary(0.2541, 0.08988, 0.0008178),
        "S.placebo[12]": NodeSummary(0.22, 0.08667, 0.0008263),
        "S.placebo[13]": NodeSummary(0.19, 0.08253, 0.0008247),
        "S.placebo[14]": NodeSummary(0.1603, 0.07759, 0.0008079),
        "S.placebo[15]": NodeSummary(0.1341, 0.07192, 0.0008015),
        "S.placebo[16]": NodeSummary(0.08042, 0.05659, 0.0006798),
        "S.placebo[17]": NodeSummary(0.039, 0.03867, 0.0005119),
        "S.treat[1]": NodeSummary(0.984, 0.01318, 0.0001607),
        "S.treat[2]": NodeSummary(0.9669, 0.02064, 0.000292),
        "S.treat[3]": NodeSummary(0.9577, 0.02426, 0.0003505),
        "S.treat[4]": NodeSummary(0.9386, 0.03113, 0.0004697),
        "S.treat[5]": NodeSummary(0.9181, 0.03788, 0.0005878),
        "S.treat[6]": NodeSummary(0.8841, 0.04829, 0.0007587),
        "S.treat[7]": NodeSummary(0.8722, 0.05169, 0.0008132),
        "S.treat[8]": NodeSummary(0.8265, 0.06465, 0.001032),
        "S.treat[9]": NodeSummary(0.8113, 0.06872, 0.001098),
        "S.treat[10]": NodeSummary(0.7806, 0.07639, 0.001226),
        "S.treat[11]": NodeSummary(0.7437, 0.08496, 0.001323),
        "S.treat[12]": NodeSummary(0.7206, 0.08958, 0.001369),
        "S.treat[13]": NodeSummary(0.6976, 0.09415, 0.001421),
        "S.treat[14]": NodeSummary(0.6714, 0.09843, 0.001446),
        "S.treat[15]": NodeSummary(0.6448, 0.1026, 0.001451),
        "S.treat[16]": NodeSummary(0.5711, 0.1136, 0.001401),
        "S.treat[17]": NodeSummary(0.4731, 0.1229, 0.001424),
        "beta": NodeSummary(1.601, 0.436, 0.00758),
        "sigma": NodeSummary(0.2399, 0.2188, 0.01168),
    },
}
