//! Which flags of `fit` go together. One that would have no effect is refused.

use logitron::Result;

use super::reading::first_given;
use super::{FitArgs, Kind, Link, Method, Strategy};
use crate::advice::{refuse_if, wrong_call};

impl FitArgs {
    // clap waives a flag's `requires` where what it requires conflicts with another flag, so these are checked here.
    pub fn check(&self) -> Result<()> {
        self.check_columns()?;
        self.check_model()?;
        self.check_penalty()?;
        self.check_folds()?;
        self.check_optimizer()?;
        self.check_perceptron()
    }

    fn check_columns(&self) -> Result<()> {
        let of_a_matrix = first_given([
            ("--f32", self.f32),
            ("--layout", self.layout.is_some()),
            ("--stream", self.stream),
            ("--groups", !self.groups.is_empty()),
        ]);
        if let Some((flag, other)) = self.formula_flag().zip(of_a_matrix) {
            return Err(wrong_call(format_args!(
                "{flag} fits a formula, which takes no {other}: leave one out"
            )));
        }
        let has_weights = self.weight.is_some() || self.trials.is_some();
        refuse_if(
            self.weights_are.is_some() && !has_weights,
            "--weights-are needs --weight or --trials",
        )?;
        refuse_if(
            (self.stratum_weights || self.row_counts)
                && (self.strata.is_none() || self.weight.is_none()),
            "--stratum-weights and --row-counts need --strata and --weight",
        )?;
        refuse_if(
            self.reading.drop_unseen_features && self.test.is_none() && self.load.is_none(),
            "--drop-unseen-features needs --test or --load",
        )?;
        refuse_if(
            self.test
                .as_ref()
                .is_some_and(|test| test.as_os_str() == "-")
                && self.file == self.test,
            "standard input can be read only once: give --test a file",
        )
    }

    fn check_model(&self) -> Result<()> {
        let is_ordinal = self.model == Kind::Ordinal;
        let has_link = is_ordinal || self.model == Kind::Logistic;
        let is_logit = self.model == Kind::Logistic && self.link() == Link::Logit;
        refuse_if(
            !has_link && (self.link.is_some() || self.inference),
            "--link and --inference need --model logistic or ordinal",
        )?;
        refuse_if(
            !is_ordinal && !self.order.is_empty(),
            "--order needs --model ordinal",
        )?;
        refuse_if(
            (is_ordinal || self.strata.is_some()) && self.strategy.is_some(),
            "--model ordinal and --strata take no --strategy",
        )?;
        refuse_if(
            is_ordinal && self.stream,
            "--model ordinal needs the rows in memory: leave out --stream",
        )?;
        refuse_if(
            is_ordinal && self.no_intercept,
            "the thresholds of --model ordinal are its intercepts: leave out --no-intercept",
        )?;
        refuse_if(
            !is_logit
                && (self.firth
                    || self.strata.is_some()
                    || self.strategy == Some(Strategy::Softmax)),
            "--firth, --strata and softmax need --model logistic, with the logit link",
        )?;
        refuse_if(
            self.robust.is_some() && !self.inference,
            "--robust needs --inference",
        )?;
        refuse_if(
            self.allow_imputed && !((self.impute || self.auto) && self.inference),
            "--allow-imputed needs --impute and --inference",
        )?;
        refuse_if(
            self.threshold
                .is_some_and(|threshold| !(threshold > 0.0 && threshold < 1.0)),
            "--threshold is a probability: give a number between 0 and 1",
        )?;
        refuse_if(
            !has_link && (self.aim().is_some() || self.threshold.is_some() && !self.calibrate),
            "a threshold needs probabilities: use --model logistic, or --threshold with --calibrate",
        )
    }

    fn check_penalty(&self) -> Result<()> {
        refuse_if(
            !self.l1.is_sorted_by(|a, b| a > b),
            "give the values of --l1 in falling order",
        )?;
        refuse_if(
            !self.groups.is_empty() && !self.has_lasso(),
            "--groups needs --l1 or --lasso",
        )?;
        refuse_if(
            self.group_terms && !self.has_lasso(),
            "--group-terms needs --l1 or --lasso",
        )?;
        refuse_if(self.alpha.is_some() && !self.lasso, "--alpha needs --lasso")?;
        refuse_if(
            self.max_non_zero.is_some() && !self.has_lasso_path(),
            "--max-non-zero needs --lasso, or several values of --l1",
        )?;

        refuse_if(
            !self.penalty_factor.is_empty() && !self.is_penalized(),
            "--penalty-factor needs --l1, --l2, --lasso or --cv",
        )?;
        refuse_if(
            self.inference && self.has_lasso_path(),
            "--inference needs one fit: give no --lasso, and no path of --l1 values",
        )
    }

    fn check_folds(&self) -> Result<()> {
        refuse_if(
            self.cv.is_some_and(|folds| folds < 2),
            "--cv needs 2 folds or more",
        )?;
        refuse_if(
            self.tunes_ridge() && self.l2.is_some(),
            "--cv chooses --l2: leave that out, or give --lasso or several values of --l1 to choose among",
        )?;
        refuse_if(
            (self.criterion.is_some() || self.one_standard_error) && self.cv.is_none(),
            "--criterion and --one-standard-error need --cv",
        )?;
        refuse_if(
            self.cluster.is_some() && !self.inference && !self.has_folds(),
            "--cluster needs --inference or --cv",
        )?;
        refuse_if(
            self.time.is_some() && !self.has_folds(),
            "--time needs --cv",
        )?;
        refuse_if(
            self.has_lasso_path() && self.has_folds() && self.cv.is_none(),
            "--recall, --precision, --costs and --calibrate need one fit: add --cv, to choose among the penalties",
        )?;
        refuse_if(
            self.stream && self.aim().is_some(),
            "--recall, --precision and --costs need the rows in memory: leave out --stream",
        )
    }

    fn check_optimizer(&self) -> Result<()> {
        let draws_rows = self.is_perceptron() || self.optimizer == Method::Sgd;
        refuse_if(
            self.rate.is_some() && !matches!(self.optimizer, Method::Gd | Method::Sgd),
            "--rate needs --optimizer gd or sgd",
        )?;
        refuse_if(
            self.cyclic && !draws_rows,
            "--cyclic needs --optimizer sgd or a perceptron",
        )?;
        let shuffles_folds = self.has_folds() && self.time.is_none();
        refuse_if(
            self.seed.is_some() && !draws_rows && !shuffles_folds,
            "--seed needs --optimizer sgd, a perceptron, or --cv without --time",
        )?;
        refuse_if(
            self.steps.is_some() && !self.is_perceptron() && self.optimizer == Method::Auto,
            "--steps needs an --optimizer other than auto",
        )
    }

    fn check_perceptron(&self) -> Result<()> {
        let of_an_objective = first_given([
            ("--l1", self.l1 != [0.0]),
            ("--l2", self.l2() != 0.0),
            ("--lasso", self.lasso),
            ("--cv", self.cv.is_some()),
            ("--standardize", self.standardize),
            ("--raw-units", self.raw_units),
            ("--bounds", !self.bounds.is_empty()),
            ("--optimizer", self.optimizer != Method::Auto),
            ("--tolerance", self.tolerance.is_some()),
            ("--max-iterations", self.max_iterations.is_some()),
            ("--allow-unconverged", self.allow_unconverged),
            ("--memory-limit", self.memory_limit.is_some()),
            ("--stream", self.stream),
        ]);
        match of_an_objective.filter(|_| self.is_perceptron()) {
            Some(flag) => Err(wrong_call(format_args!(
                "a perceptron takes no {flag}: leave that out, or choose another --model"
            ))),
            None => Ok(()),
        }
    }
}
