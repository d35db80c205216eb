// A test program whose posterior and log density are known in closed form.
data {
  vector[2] centre;
  real<lower=0> funnel;  // above 0, the scale of m depends on sigma and NUTS diverges
}
parameters {
  vector[2] mu;
  real<lower=0> sigma;
  matrix[2, 2] m;
}
model {
  target += normal_lpdf(mu | centre, 1);
  target += lognormal_lpdf(sigma | 0, 1);
  target += normal_lpdf(to_vector(m) | [1, 2, 3, 4]', sigma ^ funnel);
}
