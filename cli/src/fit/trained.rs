//! What comes back from the library's calls.

use logitron::io::Class;
use logitron::{AnyModel, Evaluation, PipelineModel, Validation};

use super::inference::Tables;
use crate::pictures::Pictures;

/// `(l1, l2)`
pub type Penalty = (f64, f64);

#[derive(Default)]
pub struct Trained {
    /// One for each penalty of a path, or the one that was given or chosen.
    pub fits: Vec<(Penalty, AnyModel<Class>)>,
    /// The last of them with its formula, if there is one.
    pub pipeline: Option<PipelineModel>,
    pub tuning: Option<Tuning>,
    pub held_out: Option<Evaluation<Class>>,
    pub inference: Option<Tables>,
    pub pictures: Pictures,
    /// Of the library's call.
    pub seconds: f64,
}

pub struct Tuning {
    pub curve: Vec<(Penalty, Validation)>,
    pub table: String,
}

/// A fitted model of any type.
pub trait Erasable: Sized {
    fn add_to(self, trained: &mut Trained, penalty: Penalty);
}

impl Erasable for PipelineModel {
    fn add_to(self, trained: &mut Trained, penalty: Penalty) {
        trained.fits.push((penalty, self.model().clone()));
        trained.pipeline = Some(self);
    }
}

impl<S> Erasable for logitron::Model<Class, S>
where
    Self: Into<AnyModel<Class>>,
{
    fn add_to(self, trained: &mut Trained, penalty: Penalty) {
        trained.fits.push((penalty, self.into()));
    }
}

impl Trained {
    pub fn of<M: Erasable>(fits: impl IntoIterator<Item = (Penalty, M)>, seconds: f64) -> Self {
        let mut trained = Self {
            seconds,
            ..Self::default()
        };
        for (penalty, model) in fits {
            model.add_to(&mut trained, penalty);
        }
        trained
    }

    /// A path has at least one fit.
    pub fn last(&self) -> &(Penalty, AnyModel<Class>) {
        &self.fits[self.fits.len() - 1]
    }
}
