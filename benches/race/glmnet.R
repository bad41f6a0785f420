# Serves the problem in the folder that is named. Each line on standard input is a threshold at which to fit its path, or "cv".
suppressMessages(library(glmnet))
setwd(commandArgs(TRUE)[1])
numbers <- function(name) readBin(name, "double", file.size(name) / 8)

y <- factor(numbers("y"))
x <- if (file.exists("rows")) {
  sparseMatrix(i = numbers("rows"), p = numbers("starts"), x = numbers("values"), index1 = FALSE, dims = numbers("shape"))
} else {
  matrix(numbers("values"), length(y))
}
lambda <- numbers("l1")
family <- if (nlevels(y) > 2) "multinomial" else "binomial"

# Every penalty is fitted, however little it gains.
write_path <- function(threshold) {
  glmnet.control(fdev = 0, devmax = 1)
  fit <- suppressWarnings(glmnet(x, y, family, lambda = lambda, standardize = FALSE, thresh = threshold, maxit = 1e7))
  beta <- if (is.list(fit$beta)) do.call(rbind, fit$beta) else fit$beta
  writeBin(as.double(c(beta@p, beta@i, beta@x)), "beta")
  writeBin(as.double(fit$a0), "intercepts")
  "done"
}

# With glmnet's own grid and threshold, and a process for each core. It gives the least held-out log-loss.
cross_validate <- function() {
  doMC::registerDoMC(numbers("cores"))
  min(cv.glmnet(x, y, family = family, foldid = numbers("folds"), standardize = FALSE, parallel = TRUE)$cvm) / 2
}

input <- file("stdin", "r")
cat("ready\n")
while (length(line <- readLines(input, 1))) {
  cat(if (line == "cv") cross_validate() else write_path(as.numeric(line)), "\n")
}
