# Writes tests/data/mixed.csv, of made-up pupils, and what lme4 makes of them to tests/data/mixed_answers.csv.
# Run it from the repository's root.
library(lme4)
set.seed(11)
n <- 480
d <- data.frame(school = paste0("s", rep(1:12, each = 40)), room = paste0("r", rep(1:4, each = 10, times = 12)),
                rater = paste0("j", sample(15, n, TRUE)), x = round(rnorm(n), 2), arm = sample(c("a", "b"), n, TRUE),
                n = sample(4, n, TRUE), w = sample(3, n, TRUE), o = round(runif(n, -0.5, 0.5), 2))
effect <- function(group, deviation) rnorm(nlevels(factor(group)), 0, deviation)[factor(group)]
score <- with(d, -0.4 + (0.6 + effect(school, 0.6)) * x + 0.5 * (arm == "b") + effect(school, 0.8) +
                 effect(paste(school, room), 0.6) + effect(rater, 0.7))
d$y <- rbinom(n, 1, plogis(score))
d$k <- rbinom(n, d$n, plogis(score + d$o))
write.csv(d, "tests/data/mixed.csv", row.names = FALSE, quote = FALSE)

control <- glmerControl(optimizer = "bobyqa", tolPwrss = 1e-12, optCtrl = list(rhoend = 1e-9))
fits <- list(
  crossed = glmer(y ~ x + arm + (1 | school) + (1 | rater), d, binomial, control),
  probit = glmer(y ~ x + arm + (1 | school) + (1 | rater), d, binomial("probit"), control),
  cloglog = glmer(y ~ x + arm + (1 | school) + (1 | rater), d, binomial("cloglog"), control),
  nested = glmer(y ~ x + arm + (1 | school / room), d, binomial, control),
  slopes = glmer(y ~ x + arm + (1 + x || school), d, binomial, control),
  trials = glmer(cbind(k, n - k) ~ x + arm + offset(o) + (1 | school), d, binomial, control),
  counts = glmer(y ~ x + arm + (1 | school), d[rep(1:n, d$w), ], binomial, control),
  origin = glmer(y ~ 0 + x + (1 | school), d, binomial, control)
)
answers <- function(name, fit) {
  parts <- list(estimates = fixef(fit), errors = sqrt(diag(as.matrix(vcov(fit)))), deviations = sort(getME(fit, "theta")),
                likelihood = as.numeric(logLik(fit)), risks = fitted(fit)[1])
  paste0(name, " ", rep(names(parts), lengths(parts)), ",", signif(unlist(parts), 8))
}
writeLines(unlist(Map(answers, names(fits), fits)), "tests/data/mixed_answers.csv")
