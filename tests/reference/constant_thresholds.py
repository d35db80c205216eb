"""Expected values of a design with the thresholds 20 and 1/20 at 40, 80, ..., 400 events.

The prior is normal(0, 1), the alternative is `less`, and the likelihood is Normal with information
events / 4. A positive z favours treatment.
"""

# events <- seq(40, 400, 40)
# log_bf10 <- function(z, information) {
#   shrunk <- z * sqrt(information / (1 + information))
#   log(2) - log1p(information) / 2 + shrunk^2 / 2 + pnorm(shrunk, log.p = TRUE)
# }
# solve_z <- function(threshold) sapply(events / 4, function(information)
#   uniroot(function(z) log_bf10(z, information) - log(threshold), c(-9, 9), tol = 1e-12)$root)
# z_upper <- solve_z(20); z_lower <- solve_z(1 / 20)
Z_UPPER = [
    2.7771029,
    2.8351594,
    2.8830285,
    2.920741,
    2.951488,
    2.9773336,
    2.9995791,
    3.0190804,
    3.0364254,
    3.0520336,
]
Z_LOWER = [
    -4.8364171,
    -3.2928924,
    -2.589632,
    -2.1602305,
    -1.8608875,
    -1.6356231,
    -1.4574279,
    -1.3114212,
    -1.1886242,
    -1.0832456,
]

# By hazard ratio, from gsDesign 3.9.0:
# crossing <- gsProbability(k = 10, theta = -log(hr), n.I = events / 4, a = z_lower, b = z_upper)
# cumsum(crossing$upper$prob); cumsum(crossing$lower$prob); 4 * crossing$en
CUMULATIVE_P_H1 = {
    1: [
        0.00274229,
        0.00452833,
        0.00574717,
        0.00664548,
        0.0073446,
        0.00791013,
        0.0083808,
        0.00878117,
        0.00912761,
        0.0094316,
    ],
    0.75: [
        0.03092481,
        0.07553348,
        0.1266419,
        0.18172809,
        0.23913397,
        0.29752148,
        0.35576347,
        0.41291743,
        0.46821536,
        0.52105457,
    ],
}
CUMULATIVE_P_H0 = {
    1: [
        6.6e-07,
        0.00049605,
        0.00495558,
        0.01675245,
        0.03589713,
        0.06060146,
        0.08884907,
        0.11898676,
        0.14981676,
        0.18052647,
    ],
    0.75: [
        0.0,
        2.33e-06,
        1.711e-05,
        4.59e-05,
        8.091e-05,
        0.00011497,
        0.00014434,
        0.00016795,
        0.00018611,
        0.00019969,
    ],
}
MEAN_EVENTS = {1: 378.49746, 0.75: 312.43442}
