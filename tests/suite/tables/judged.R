# Writes tests/data/judged.csv, of made-up patients, and what R makes of them to tests/data/judged_answers.csv.
# Run it from the repository's root. It needs pROC and survival.
library(pROC)
library(splines)
library(survival)

set.seed(1)
n <- 480
d <- data.frame(age = round(runif(n, 30, 85)), sex = sample(c("f", "m"), n, TRUE), arm = sample(c("control", "drug"), n, TRUE),
                marker = round(rlnorm(n), 1), n = sample(1:3, n, TRUE), set = rep(seq_len(n / 4), each = 4), test = rep(0:1, n / 2))
d$died <- rbinom(n, 1, plogis(-1 + ((d$age - 50) / 20)^2 / 2 + (d$sex == "m") * (d$age - 55) / 30 - 0.7 * (d$arm == "drug") + 0.3 * d$marker))
write.csv(d, "tests/data/judged.csv", row.names = FALSE, quote = FALSE)

answers <- list()
keep <- function(name, values) answers[[length(answers) + 1]] <<- data.frame(name, value = sprintf("%.12g", values))
fit <- function(formula, data) glm(formula, binomial, data, control = list(epsilon = 1e-14))
# glm's own covariance is that of its last step but one.
covariance <- function(m) solve(crossprod(model.matrix(m) * sqrt(fitted(m) * (1 - fitted(m)))))
coefficient <- function(m, k) c(coef(m)[k], sqrt(covariance(m)[k, k]))

# Two models on the test rows, once as they are and once with each row repeated `n` times. The second model has many ties.
train <- d[d$test == 0, ]
models <- list(fit(died ~ age + marker + arm, train), fit(died ~ sex + arm, train))
for (kind in c("plain", "counted")) {
  test <- d[d$test == 1, ]
  if (kind == "counted") test <- test[rep(seq_len(nrow(test)), test$n), ]
  scores <- lapply(models, predict, test)
  curves <- lapply(scores, function(s) roc(test$died, round(s, 10), levels = 0:1, direction = "<"))
  for (k in 1:2) {
    s <- scores[[k]]
    keep(paste(kind, k, "auc"), ci.auc(curves[[k]], method = "delong"))
    keep(paste(kind, k, "slope"), coefficient(fit(died ~ s, test), 2))
    keep(paste(kind, k, "intercept"), coefficient(fit(died ~ offset(s), test), 1))
    keep(paste(kind, k, "losses"), c(-mean(dbinom(test$died, 1, plogis(s), log = TRUE)), mean((test$died - plogis(s))^2)))
  }
  paired <- roc.test(curves[[1]], curves[[2]], method = "delong", paired = TRUE)
  keep(paste(kind, "compared"), c(paired$statistic, paired$p.value, paired$conf.int))
  loss <- function(s) -dbinom(test$died, 1, plogis(s), log = TRUE)
  keep(paste(kind, "compared losses"), t.test(loss(scores[[1]]), loss(scores[[2]]), paired = TRUE)$statistic)
}

# Contrasts through a spline and interactions, by the delta method.
m <- fit(died ~ ns(age, 3) * sex + arm * marker, d)
design <- function(rows, ...) model.matrix(delete.response(terms(m)), transform(rows, ...), xlev = m$xlevels)
delta <- function(value, gradient, v = covariance(m)) c(value, sqrt(drop(gradient %*% v %*% gradient)))
odds <- function(a, b) delta(sum(colMeans(a - b) * coef(m)), colMeans(a - b))
risk <- function(x) {
  p <- drop(plogis(x %*% coef(m)))
  c(mean(p), colMeans(x * p * (1 - p)))
}
log_risk <- function(x) c(log(risk(x)[1]), risk(x)[-1] / risk(x)[1])
change <- function(both) delta(both[1], both[-1])
for (s in c("f", "m")) {
  rows <- d[d$sex == s, ]
  keep(paste("odds of age", s), odds(design(rows, age = 70), design(rows, age = 50)))
  keep(paste("risk ratio of arm", s), change(log_risk(design(rows, arm = "drug")) - log_risk(design(rows, arm = "control"))))
  keep(paste("slope of marker", s), change((risk(design(rows, marker = marker + 1e-5)) - risk(design(rows, marker = marker - 1e-5))) / 2e-5))
  keep(paste("risk at 60", s), risk(design(rows, age = 60))[1])
}
quartiles <- quantile(d$age, c(0.25, 0.75), type = 1)
keep("odds of age", odds(design(d, age = quartiles[[2]]), design(d, age = quartiles[[1]])))
keep("odds of arm given marker", odds(design(d, arm = "control", marker = 2), design(d, arm = "drug", marker = 2)))
keep("risk difference of arm", change(risk(design(d, arm = "drug")) - risk(design(d, arm = "control"))))
joint <- anova(fit(died ~ sex + arm * marker, d), m)
keep("joint test of age", c(joint$Deviance[2], joint$Df[2]))

matched <- clogit(died ~ ns(age, 3) + arm + strata(set), d, control = coxph.control(eps = 1e-11))
basis <- function(age) c(predict(ns(d$age, 3), age), 0)
for (age in c(35, 80)) keep("matched", delta(sum((basis(age) - basis(50)) * coef(matched)), basis(age) - basis(50), vcov(matched)))

write.csv(do.call(rbind, answers), "tests/data/judged_answers.csv", row.names = FALSE, quote = FALSE)
