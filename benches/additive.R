# Prints the least seconds that each peer takes, for additive.py.
suppressMessages({library(lme4); library(glmmTMB); library(mgcv)})
files <- commandArgs(TRUE)
least <- function(name, ...) {
  fits <- list(...)
  cat(name, min(sapply(c(fits, fits), function(fit) system.time(fit())[["elapsed"]])), "\n")
}

answers <- read.csv(files[1], stringsAsFactors = TRUE)
mixed <- r2 ~ Anger + Gender + btype + situ + (1 | id) + (1 | item)
least("glmer", function() glmer(mixed, answers, binomial))
least("glmmTMB", function() glmmTMB(mixed, answers, binomial))

cards <- read.csv(files[2])
label <- "default.payment.next.month"
term <- function(name) if (length(unique(cards[[name]])) >= 10) paste0("s(", name, ")") else name
additive <- reformulate(sapply(setdiff(names(cards), c(label, "ID")), term), label)
on_threads <- function(threads) function() bam(additive, binomial, cards, discrete = TRUE, select = TRUE, nthreads = threads)
least("bam", on_threads(1), on_threads(parallel::detectCores()))
