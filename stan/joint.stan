// Cox regression on time-varying markers with missing values, under a gamma-process baseline.
//
// At a visit of patient i at time t, the markers x satisfy
//     x = A x + intercept_i + slope_i t + noise,
// where A is strictly upper triangular, the noise is independent Normal, and the patient's
// intercepts and slopes (the "line") are jointly Normal. The values hold until the next visit.
//
// Given the measured values, the lines and the missing values are exactly Normal. So they are
// integrated out of the markers' likelihood, and enter the hazard as their conditional means plus
// standard Normal parameters, which avoids a funnel geometry. The cost is linear in the visits.
// Constants are omitted: this model gives no Bayes factor.
// A "pattern" is a set of markers measured together. "Solved" means times (I - A)^-1.
functions {
  #include priors.stanfunctions

  // The index of element (k, l), l <= k, of a lower triangle stored row by row.
  int at(int k, int l) {
    return (k * (k - 1)) %/% 2 + l;
  }

  // The next three functions are vectorised: each matrix element is a vector over the matrices.
  // The L D L' factorisation, with unit diagonal in L. Returns D on the diagonal and, for fma,
  // -L below it.
  array[] vector factor_each(array[] vector symmetric, int K) {
    array[size(symmetric)] vector[rows(symmetric[1])] factor = symmetric;
    for (j in 1 : K - 1) {
      vector[rows(symmetric[1])] pivot = -factor[at(j, j)];
      for (l in j + 1 : K) {
        vector[rows(pivot)] multiple = factor[at(l, j)] ./ pivot;
        for (k in l : K) {
          factor[at(k, l)] = fma(factor[at(k, j)], multiple, factor[at(k, l)]);
        }
        factor[at(l, j)] = multiple;
      }
    }
    return factor;
  }

  // L^-1 y, where `which` is the index of each row's L.
  array[] vector solve_each(array[] vector factor, array[] int which, array[] vector y) {
    array[size(y)] vector[size(which)] x = y;
    for (k in 2 : size(y)) {
      for (j in 1 : k - 1) {
        x[k] = fma(factor[at(k, j), which], x[j], x[k]);
      }
    }
    return x;
  }

  // L'^-1 y, likewise.
  matrix solve_transposed_each(array[] vector factor, array[] int which, array[] vector y) {
    int K = size(y);
    matrix[size(which), K] x;
    for (k in reverse(linspaced_int_array(K, 1, K))) {
      vector[size(which)] rest = y[k];
      for (j in k + 1 : K) {
        rest = fma(factor[at(j, k), which], col(x, j), rest);
      }
      x[ : , k] = rest;
    }
    return x;
  }

  // I - A.
  matrix unsolved_regressions(vector regression, int M) {
    matrix[M, M] unsolved = identity_matrix(M);
    int used = 0;
    for (m in 1 : M) {
      for (l in m + 1 : M) {
        used += 1;
        unsolved[m, l] = -regression[used];
      }
    }
    return unsolved;
  }

  // The prior of the solved line (I - A)^-1 line: its precision, its precision times
  // its mean, and its log density at 0.
  tuple(matrix, vector, real) line_prior(matrix unsolved, vector line_mean, matrix line_factor) {
    int M = rows(unsolved);
    matrix[2 * M, 2 * M + 1] sides = rep_matrix(0, 2 * M, 2 * M + 1);
    sides[1 : M, 1 : M] = unsolved;
    sides[M + 1 : 2 * M, M + 1 : 2 * M] = unsolved;
    sides[ : , 2 * M + 1] = line_mean;
    matrix[2 * M + 1, 2 * M + 1] products = crossprod(mdivide_left_tri_low(line_factor, sides));
    return (block(products, 1, 1, 2 * M, 2 * M), sub_col(products, 1, 2 * M + 1, 2 * M),
            -sum(log(diagonal(line_factor))) - products[2 * M + 1, 2 * M + 1] / 2);
  }

  // For each pattern, the Cholesky factor of the solved noise with the measured markers first,
  // and their precision, padded with 0. Last, the log density of the measured values at line 0.
  tuple(array[] matrix, array[] matrix, real) pattern_noise(
      matrix covariance, array[] int measured, array[,] int measured_first, data vector visits,
      data array[] matrix marker_products) {
    int M = rows(covariance);
    array[size(measured)] matrix[M, M] factor;
    array[size(measured)] matrix[M, M] weight;
    real log_density = 0;
    for (p in 1 : size(measured)) {
      int n = measured[p];
      matrix[M, M] reordered = covariance[measured_first[p], measured_first[p]];
      factor[p] = cholesky_decompose(reordered);
      weight[p] = rep_matrix(0, M, M);
      if (n > 0) {
        matrix[n, n] own = factor[p, 1 : n, 1 : n];
        matrix[n, n] precision = crossprod(mdivide_left_tri_low(own, identity_matrix(n)));
        for (m in 1 : n) {
          log_density -= visits[p] * log(own[m, m]);
          for (l in 1 : n) {
            int a = measured_first[p, m];
            int b = measured_first[p, l];
            weight[p, a, b] = precision[m, l];
            log_density -= precision[m, l] * marker_products[p, a, b] / 2;
          }
        }
      }
    }
    return (factor, weight, log_density);
  }

  // Given the measured values, each solved line is Normal with precision L D L', which depends on
  // the schedule alone, and mean L'^-1 D^-1/2 white. Returns the first rows(z) lines, and the log
  // integral over all lines relative to the log density at line 0. The last column of
  // `time_powers` and of `marker_sums` is ones.
  tuple(matrix, real) patient_lines(
      matrix prior_precision, vector prior_shift, array[] matrix weight, array[] int schedule,
      data vector patients, data array[] matrix time_powers, data array[] matrix marker_sums,
      matrix z) {
    int M = rows(weight[1]);
    int K = 2 * M;
    int P = size(weight);
    int n = rows(z);
    array[at(K, K)] vector[rows(patients)] precision;
    array[K] vector[size(schedule)] shift;
    for (k in 1 : K) {
      int a = (k - 1) % M + 1;
      vector[P * M + 1] column;
      for (p in 1 : P) {
        column[(p - 1) * M + 1 : p * M] = weight[p,  : , a];
      }
      column[P * M + 1] = prior_shift[k];
      shift[k] = marker_sums[1 + (k > M)] * column;
      for (l in 1 : k) {
        vector[P + 1] element = append_row(to_vector(weight[ : , a, (l - 1) % M + 1]),
                                           prior_precision[k, l]);
        precision[at(k, l)] = time_powers[1 + (k > M) + (l > M)] * element;
      }
    }
    array[at(K, K)] vector[rows(patients)] factor = factor_each(precision, K);
    array[K] vector[size(schedule)] solved = solve_each(factor, schedule, shift);
    array[K] vector[n] drawn;
    real gain = 0;
    for (k in 1 : K) {
      vector[size(schedule)] spread = inv_sqrt(factor[at(k, k)])[schedule];
      vector[size(schedule)] white = solved[k] .* spread;
      gain += (dot_self(white) - dot_product(patients, log(factor[at(k, k)]))) / 2;
      drawn[k] = (head(white, n) + col(z, k)) .* head(spread, n);
    }
    return (solve_transposed_each(factor, head(schedule, n), drawn), gain);
  }

  // effect' x for each spell, with its missing markers drawn given the line and the measured ones.
  vector marker_predictor(
      vector effect, matrix covariance, array[] matrix factor, array[] matrix weight, matrix line,
      vector z, array[] int measured, array[,] int measured_first, array[] int spells,
      array[] int patient, data vector visit, data matrix markers) {
    int M = rows(effect);
    vector[M] shared = covariance * effect;
    vector[rows(visit)] eta;
    int first = 1;
    int used = 0;
    for (p in 1 : size(spells)) {
      int n = spells[p];
      int last = first + n - 1;
      int gaps = M - measured[p];
      if (n > 0) {
        vector[M] from_measured = weight[p] * shared;
        matrix[n, M] own = markers[first : last];
        vector[n] part = own * from_measured;
        if (gaps > 0) {
          array[n] int who = patient[first : last];
          matrix[n, M] intercept = line[who, 1 : M];
          matrix[n, M] slope = line[who, M + 1 : 2 * M];
          vector[M] from_line = effect - from_measured;
          matrix[n, gaps] noise = to_matrix(segment(z, used + 1, n * gaps), n, gaps);
          matrix[gaps, gaps] spread = factor[p, M - gaps + 1 : M, M - gaps + 1 : M]';
          vector[gaps] missing_effect = effect[tail(measured_first[p], gaps)];
          vector[gaps] from_noise = spread * missing_effect;
          part += intercept * from_line + visit[first : last] .* (slope * from_line)
                  + noise * from_noise;
          used += n * gaps;
        }
        eta[first : last] = part;
      }
      first += n;
    }
    return eta;
  }

  // Sums of `values` by a sparse matrix of ones in compressed rows.
  vector sparse_sums(vector values, array[] int column, array[] int row_start) {
    return csr_matrix_times_vector(size(row_start) - 1, rows(values), ones_vector(size(column)),
                                   column, row_start, values);
  }
}
data {
  int<lower=1> M;  // markers
  int<lower=1> N;  // patients
  int<lower=0, upper=N> N_imputed;  // the first patients, whose hazard needs an imputed value

  int<lower=1> P;  // patterns
  array[P] int<lower=0, upper=M> measured;  // how many markers each has
  array[P, M] int<lower=1, upper=M> measured_first;  // the measured markers, then the missing

  // Sums over visits, by pattern, with missing values as 0.
  int<lower=1> schedules;  // patients share one if they have the same time_powers
  array[N] int<lower=1, upper=schedules> schedule;
  array[3] matrix[schedules, P] time_powers;  // of 1, t and t^2
  array[2] matrix[N, P * M] marker_sums;  // of x and t x
  array[P] matrix[M, M] marker_products;  // of x x', over all patients

  // Spells (intervals between consecutive visits) that contain an event time, sorted by pattern.
  int<lower=1> S;
  array[P] int<lower=0> spells;  // how many each pattern has
  array[S] int<lower=1, upper=N> patient;
  vector[S] visit;
  matrix[S, M] markers;
  int<lower=0> C;  // fixed covariates
  matrix[S, C] covariates;
  vector[S] event;

  int<lower=1> T;  // event times
  // Risk sets are sums of blocks, and blocks are sums of spells, so nothing is subtracted.
  int<lower=1> blocks;
  array[blocks + 1] int block_start;
  array[block_start[blocks + 1] - 1] int<lower=1, upper=S> block_spell;
  array[T + 1] int set_start;
  array[set_start[T + 1] - 1] int<lower=1, upper=blocks> set_block;
  vector<lower=0>[T] increment_shape;  // the prior's shape plus the number of events
  real<lower=0> increment_rate;

  vector[3] covariate_prior;  // of the markers too
  int<lower=0, upper=1> has_arm;  // as the last of the covariates
  int<lower=1> components;
  vector[components] arm_weight;
  array[components] vector[3] arm_prior;
}
transformed data {
  int K = 2 * M;
  vector[schedules] patients = zeros_vector(schedules);
  for (own in schedule) {
    patients[own] += 1;
  }
  vector[P] visits = time_powers[1]' * patients;
  array[3] matrix[schedules, P + 1] powers_and_ones;
  array[2] matrix[N, P * M + 1] sums_and_ones;
  for (power in 1 : 3) {
    powers_and_ones[power] = append_col(time_powers[power], ones_vector(schedules));
  }
  for (power in 1 : 2) {
    sums_and_ones[power] = append_col(marker_sums[power], ones_vector(N));
  }
  int missing = 0;
  for (p in 1 : P) {
    missing += spells[p] * (M - measured[p]);
  }
}
parameters {
  vector[M + C] beta;  // log hazard ratios: the markers, then the covariates
  vector[(M * (M - 1)) %/% 2] regression;  // the upper triangle of A, row by row
  vector<lower=0>[M] noise_sd;
  vector[K] line_mean;  // intercepts, then slopes
  vector<lower=0>[K] line_sd;
  cholesky_factor_corr[K] line_correlation_factor;
  matrix[N_imputed, K] line_z;
  vector[missing] missing_z;
}
transformed parameters {
  real log_likelihood;
  vector[T] risk_sum;
  {
    matrix[M, M] unsolved = unsolved_regressions(regression, M);
    matrix[M, M] covariance = tcrossprod(diag_post_multiply(inverse(unsolved), noise_sd));
    tuple(matrix[K, K], vector[K], real) prior
      = line_prior(unsolved, line_mean, diag_pre_multiply(line_sd, line_correlation_factor));
    tuple(array[P] matrix[M, M], array[P] matrix[M, M], real) noise
      = pattern_noise(covariance, measured, measured_first, visits, marker_products);
    tuple(matrix[N_imputed, K], real) lines
      = patient_lines(prior.1, prior.2, noise.2, schedule, patients, powers_and_ones,
                      sums_and_ones, line_z);
    vector[S] eta = marker_predictor(head(beta, M), covariance, noise.1, noise.2, lines.1,
                                     missing_z, measured, measured_first, spells, patient, visit,
                                     markers);
    if (C > 0) {
      eta += covariates * tail(beta, C);
    }
    // The baseline's gamma increments integrate out.
    risk_sum = sparse_sums(sparse_sums(exp(eta), block_spell, block_start), set_block, set_start);
    log_likelihood = N * prior.3 + noise.3 + lines.2 + dot_product(event, eta)
                     - dot_product(increment_shape, log(increment_rate + risk_sum));
  }
}
model {
  target += log_likelihood;
  target += family_lpdf(head(beta, M + C - has_arm) | covariate_prior);
  if (has_arm) {
    target += mixture_lpdf(tail(beta, 1) | arm_weight, arm_prior);
  }
  // The markers have mean 0 and SD 1, and the visit times a root mean square of 1.
  target += std_normal_lpdf(regression);
  target += std_normal_lpdf(noise_sd);
  target += std_normal_lpdf(line_mean);
  target += std_normal_lpdf(line_sd);
  target += lkj_corr_cholesky_lpdf(line_correlation_factor | 2);
  target += std_normal_lpdf(to_vector(line_z));
  target += std_normal_lpdf(missing_z);
}
