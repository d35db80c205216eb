// The Cox, gamma-process and Weibull models, with or without an arm, covariates and frailty.
// With the baseline hazard conditioned or integrated out, all three have the log-likelihood
//   sum of eta over the events - sum_j power_j * log(baseline_weight + sum_j(exp(eta))),
// where sum_j runs over a risk set (Cox, gamma process) or a stratum (Weibull).
// bfcox/sampling/stan/nuts.py prepares the data. Every prior keeps its constants.
functions {
  #include priors.stanfunctions

  // Rows are sorted by stratum and by decreasing time, so the sum over each risk set is a
  // cumulative sum. Index 1 holds 0.
  vector running_sums(vector risk, array[] int stratum_rows) {
    vector[rows(risk) + 1] sums;
    int done = 0;
    sums[1] = 0;
    for (n in stratum_rows) {
      sums[done + 2 : done + n + 1] = cumulative_sum(segment(risk, done + 1, n));
      done += n;
    }
    return sums;
  }

  // log(M * exp(logs)) for a sparse matrix M, without overflow or underflow.
  vector log_product(vector logs, data vector entry, array[] int column, array[] int row_start) {
    vector[size(row_start) - 1] sums;
    for (i in 1 : rows(sums)) {
      int first = row_start[i];
      int last = row_start[i + 1] - 1;
      sums[i] = last < first ? -1e300
                : log_sum_exp(logs[column[first : last]] + log(entry[first : last]));
    }
    return sums;
  }

  // Applies a chain of sparse matrices, from the given stage on. Their entries are positive, so
  // delayed entry needs no subtraction.
  vector staged_sums(vector values, int in_logs, int stage, array[] int stage_rows,
                     array[] int stage_entries, array[] int row_start, array[] int column,
                     data vector entry) {
    if (stage > size(stage_rows)) {
      return values;
    }
    int m = stage_rows[stage];
    int n = stage_entries[stage];
    int first = sum(head(stage_entries, stage - 1)) + 1;
    array[m + 1] int starts = segment(row_start, sum(head(stage_rows, stage - 1)) + stage, m + 1);
    array[n] int columns = segment(column, first, n);
    vector[m] sums;
    if (in_logs) {
      sums = log_product(values, segment(entry, first, n), columns, starts);
    } else {
      sums = csr_matrix_times_vector(m, rows(values), segment(entry, first, n), columns, starts,
                                     values);
    }
    return staged_sums(sums, in_logs, stage + 1, stage_rows, stage_entries, row_start, column,
                       entry);
  }
}
data {
  int<lower=1> N;
  vector[N] event;
  vector[N] treated; // centred
  int<lower=0> P;
  matrix[N, P] X; // centred, and scaled to SD 1
  int<lower=0> G; // frailty groups
  array[G > 0 ? N : 0] int<lower=1, upper=G> group;
  vector[G] group_events;

  int<lower=0> T; // terms
  vector[T] power;
  real<lower=0> baseline_weight;

  // The terms' sums as sparse matrices in compressed rows, one after another.
  int<lower=1> stages;
  array[stages] int stage_rows;
  array[stages] int stage_entries;
  array[sum(stage_rows) + stages] int row_start;
  array[sum(stage_entries)] int column;
  vector[sum(stage_entries)] entry;

  // The same sums as indices into running_sums; S = 0 with delayed entry or the Weibull model.
  // E > 0 for Efron's ties, where `share` is the fraction of the tied events that a term includes.
  int<lower=0> S;
  array[S] int stratum_rows;
  array[S > 0 ? T : 0] int last;
  int<lower=0> E;
  array[E] int last_survivor;
  vector[E] share;

  int<lower=0, upper=1> W; // 1 for the Weibull model
  vector[W * N] log_time;
  int<lower=0> L; // rows with delayed entry
  array[L] int late;
  vector[L] log_span; // log(time / start)

  int<lower=0, upper=1> A; // 0 fixes the arm's log HR at `least`; 1 bounds it by `least`, `most`
  real least;
  real most;
  int<lower=1> C;
  vector[C] arm_weight;
  array[C] vector[3] arm_prior;
  vector[3] covariate_prior;
  vector[3] sd_prior; // truncated at 0; used unless precision_prior is positive
  vector[2] precision_prior; // gamma shape and rate
}
transformed data {
  real events = sum(event);
  real event_log_time = W ? dot_product(event, log_time) : 0;
  matrix[N, A + P] design = A ? append_col(treated, X) : X;
  vector[N] fixed_part = A ? zeros_vector(N) : least * treated;
}
parameters {
  vector<lower=least, upper=(A ? most : least + 1)>[A] arm;
  vector[W] log_shape;
  vector[P] coefficients;
  vector[G] raw_frailty;
  vector[G > 0] log_sd;
}
model {
  vector[N] eta = fixed_part;
  if (A + P > 0) {
    eta += design * append_row(arm, coefficients);
  }
  if (A) {
    target += mixture_lpdf(arm | arm_weight, arm_prior);
  }
  target += family_lpdf(coefficients | covariate_prior);

  if (G > 0) {
    // Scaling by the approximate posterior SD gives a non-centred parameterisation for groups
    // with few events, and a centred one for groups with many.
    real precision = exp(-2 * log_sd[1]);
    vector[G] scale = inv_sqrt(precision + group_events);
    vector[G] frailty = scale .* raw_frailty;
    eta += frailty[group];
    target += normal_lpdf(frailty | 0, exp(log_sd[1])) + sum(log(scale));
    if (precision_prior[1] > 0) {
      target += gamma_lpdf(precision | precision_prior[1], precision_prior[2]) + log(2 * precision);
    } else {
      target += family_lpdf(exp(log_sd) | sd_prior) + log(2) + log_sd[1];
    }
  }

  target += dot_product(event, eta);
  if (W) {
    real k = exp(log_shape[1]);
    target += std_normal_lpdf(log_shape) + events * log_shape[1] + (k - 1) * event_log_time;
    eta += k * log_time;
    eta[late] = eta[late] + log1m_exp(-k * log_span);
  }

  if (T > 0 && (max(eta) > 600 || min(eta) < -600)) {
    vector[T] logs = staged_sums(eta, 1, 1, stage_rows, stage_entries, row_start, column, entry);
    if (baseline_weight > 0) {
      logs += log1p_exp(log(baseline_weight) - logs);
    }
    target += -dot_product(power, logs);
  } else if (T > 0) {
    vector[T] sums;
    if (S == 0) {
      sums = staged_sums(exp(eta), 0, 1, stage_rows, stage_entries, row_start, column, entry);
    } else {
      vector[N + 1] running = running_sums(exp(eta), stratum_rows);
      sums = running[last];
      if (E > 0) {
        sums = share .* sums + (1 - share) .* running[last_survivor];
      }
    }
    target += -dot_product(power, log(baseline_weight + sums));
  }
}
