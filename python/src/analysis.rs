//! A formula's inference, kept together with the frame that it borrows.

use std::fmt::Display;

use logitron::io::Class;
use logitron::{AnyModel, Cell, PipelineModel, Result, Terms, Variable};
use pyo3::prelude::*;

use crate::errors::invalid_setting;
use crate::frames::Scalar;
use crate::job::Job;
use crate::models::Model;
use crate::reports::Table;

/// A [`logitron::Analysis`] of any kind of model.
pub trait AnyAnalysis: Display + Send + Sync {
    fn table(&self) -> Terms;
    fn effects(&self) -> Result<Terms>;
    fn term_tests(&self) -> Result<logitron::TermTests>;
    fn variable(&self, name: &str) -> Result<Variable<'_>>;
    fn model(&self) -> Result<PipelineModel>;
    /// The log-likelihood, AIC and BIC.
    fn criteria(&self) -> [f64; 3];
}

impl<S: Send + Sync> AnyAnalysis for logitron::Analysis<'_, S>
where
    logitron::Model<Class, S>: Into<AnyModel<Class>>,
{
    fn table(&self) -> Terms {
        self.table()
    }

    fn effects(&self) -> Result<Terms> {
        self.effects()
    }

    fn term_tests(&self) -> Result<logitron::TermTests> {
        self.term_tests()
    }

    fn variable(&self, name: &str) -> Result<Variable<'_>> {
        self.variable(name)
    }

    fn model(&self) -> Result<PipelineModel> {
        self.model()
    }

    fn criteria(&self) -> [f64; 3] {
        [self.log_likelihood(), self.aic(), self.bic()]
    }
}

pub type Borrowing<'a> = Box<dyn AnyAnalysis + 'a>;

self_cell::self_cell!(
    pub struct WithFrame {
        owner: logitron::Frame,
        #[covariant]
        dependent: Borrowing,
    }
);

#[pyclass(frozen)]
pub struct Analysis(pub WithFrame);

/// The keywords of a question about one variable.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Question {
    variable: String,
    at: Option<Vec<Scalar>>,
    against: Option<Scalar>,
    by: Option<String>,
    given: Vec<(String, Scalar)>,
}

fn of_terms(terms: &Terms) -> Table {
    Table::new(terms, terms.to_columns(), Some(terms.forest_plot()))
}

#[pymethods]
impl Analysis {
    fn summary(&self, py: Python<'_>, job: &Job) -> PyResult<String> {
        job.run(py, || Ok(self.0.borrow_dependent().to_string()))
    }

    fn criteria(&self) -> [f64; 3] {
        self.0.borrow_dependent().criteria()
    }

    fn model(&self, py: Python<'_>, job: &Job) -> PyResult<Model> {
        job.run(py, || self.0.borrow_dependent().model().map(Model))
    }

    fn table(&self, py: Python<'_>, job: &Job) -> PyResult<Table> {
        job.run(py, || Ok(of_terms(&self.0.borrow_dependent().table())))
    }

    fn effects(&self, py: Python<'_>, job: &Job) -> PyResult<Table> {
        job.run(py, || Ok(of_terms(&self.0.borrow_dependent().effects()?)))
    }

    fn term_tests(&self, py: Python<'_>, job: &Job) -> PyResult<Table> {
        let tests = job.run(py, || self.0.borrow_dependent().term_tests())?;
        Ok(Table::new(&tests, tests.to_columns(), None))
    }

    /// `wanted` is the name of the call on a [`Variable`].
    fn answer(
        &self,
        py: Python<'_>,
        job: &Job,
        wanted: &str,
        question: Question,
    ) -> PyResult<Table> {
        job.run(py, || {
            let mut variable = self.0.borrow_dependent().variable(&question.variable)?;
            variable = question.at.into_iter().fold(variable, Variable::at);
            variable = question
                .against
                .into_iter()
                .fold(variable, Variable::against);
            variable = question.by.into_iter().fold(variable, Variable::by);
            for (other, value) in question.given {
                variable = variable.given(other, Cell::from(value));
            }
            match wanted {
                "odds_ratios" => Ok(of_terms(&variable.odds_ratios()?)),
                "risk_ratios" => Ok(of_terms(&variable.risk_ratios()?)),
                "risk_differences" => Ok(of_terms(&variable.risk_differences()?)),
                "curve" => variable
                    .curve()
                    .map(|curve| Table::new(&curve, curve.to_columns(), Some(curve.plot()))),
                _ => Err(invalid_setting(format_args!(
                    "there is no question `{wanted}`"
                ))),
            }
        })
    }
}
