//! From a learner's settings and its rows to a solution in which each term has its own penalty.

use super::columns::{Columns, Role};
use super::laplace::{Criterion, Unknowns};
use super::posterior::Posterior;
use super::ridge::{NO_BOUNDS, RidgeFit};
use super::rows::Rows;
use super::search::{Point, Search};
use super::terms::{OwnKind, OwnTerm, TermPart};
use crate::inputs::Observations;
use crate::kernel::{Stopwatch, parallel};
use crate::learners::{Fitting, Settings, Solution};
use crate::losses::{LinkFunction, Loss, Softmax};
use crate::models::Linear;
use crate::outcomes::{OwnPenalty, Report, Result, ensure, fail};
use crate::solver::{Penalty, Shard};

pub(crate) struct Request<'a> {
    pub settings: &'a Settings,
    pub terms: &'a [OwnTerm],
    /// Whether the other terms are to have the cross-validated ridge, in place of the learner's.
    pub tunes_others: bool,
    pub needs_covariance: bool,
    /// What the weights are multiplied by to count as cases.
    pub weight_scale: f64,
    /// Fits all columns under the one ridge that predicts best.
    pub cross_validate: &'a (dyn Fn() -> Result<Linear<f64>> + Sync),
}

pub(crate) struct MarginalFit {
    pub solution: Solution,
    pub posterior: Option<Posterior>,
}

/// Each column's penalty apart from the variances, and where the search starts.
struct Setup {
    /// On the total loss.
    ridges: Vec<f64>,
    bounds: Vec<[f64; 2]>,
    /// The ridge of the other terms, and the cross-validated one.
    l2: f64,
    tuned_l2: f64,
    w: Vec<f64>,
}

impl Request<'_> {
    /// The loss that a marginal likelihood rests on. Fails for a setting that does not go with one.
    pub fn likelihood(&self, loss: &dyn Loss) -> Result<&'static dyn Loss> {
        let (name, values) = (&self.terms[0].name, &self.settings.values);
        for (setting, is_set) in [
            ("l1", values.l1 != 0.0),
            (
                "groups",
                values.groups.is_some() || values.group_classes || values.lasso_share.is_some(),
            ),
            ("firth", values.firth),
            ("checkpoint", self.settings.checkpoint.is_some()),
            ("allow_unconverged", values.allow_unconverged),
        ] {
            ensure!(
                !is_set,
                Unsupported,
                "a formula with `{name}` takes only ridges, and is fitted to its optimum: leave out `{setting}`"
            );
        }
        match loss.link() {
            Some(LinkFunction::Logit) if loss.is_multinomial() => {
                let monotone = self.terms.iter().find(|term| term.bounds != NO_BOUNDS);
                monotone.map_or(Ok(&Softmax), |term| {
                    Err(fail!(Unsupported, "`{}` needs one score to rise or fall, but a softmax has one for each class: leave its direction out", term.name))
                })
            }
            Some(_) => LinkFunction::stated_by(loss).map(LinkFunction::loss),
            None => Err(crate::learners::needs_a_likelihood(name)),
        }
    }

    /// `risk` has that loss on all columns.
    pub fn fit(&self, risk: &Shard<'_>) -> Result<MarginalFit> {
        parallel::enter(risk.design.parts(1, 0) > 1, || self.fit_here(risk))
    }

    fn fit_here(&self, risk: &Shard<'_>) -> Result<MarginalFit> {
        let clock = Stopwatch::start();
        let (loss, layout) = (risk.info.loss, risk.info.layout());
        risk.data.require_finite()?;
        let mut columns = Columns::new(&risk.data, layout, self.terms, self.needs_covariance)?;
        let mut setup = self.set_up(risk, &mut columns)?;
        let data = columns.sorted(&risk.data);
        let aliased = self.fit_fixed_columns(loss, &data, &mut columns, &mut setup)?;

        let is_inner =
            |role: Role| role != Role::LeftOut && !(columns.is_mixed && role == Role::Fixed);
        let (rows, tail, chosen) = (
            Rows::new(&columns, &data.design)?,
            columns.tail(),
            columns.with_role(is_inner),
        );
        let is_tail = columns.head.is_empty() && !columns.is_mixed && chosen.len() == tail.len();
        let copy = match rows.shared_tail().filter(|_| is_tail) {
            Some(design) => (tail, design),
            None => (chosen.clone(), columns.copy(&data.design, &chosen, None)?),
        };
        let inner = RidgeFit::new(
            self.settings,
            loss,
            &data,
            &columns,
            copy,
            layout.intercept && !columns.is_mixed,
        );
        let criterion = Criterion {
            rows,
            unknowns: unknowns(&columns, &setup.ridges),
            loss,
            link: risk.info.properties.link_or_logit(),
            weight_unit: data.weight_unit * self.weight_scale,
            data: data.clone(),
        };
        let mut search = Search {
            columns: &columns,
            criterion,
            inner,
            ridges: &setup.ridges,
            bounds: &setup.bounds,
            floors: Vec::new(),
        };

        let mut point = Point {
            variances: Vec::new(),
            w: setup.w.clone(),
            freedoms: Vec::new(),
        };
        if !columns.blocks.is_empty() {
            point = search.run(&point.w)?;
        }
        let mut report = search.settle(&mut point)?;
        let finding = Finding {
            search: &search,
            point: &point,
            tuned_l2: setup.tuned_l2,
        };
        report.own_penalties = self
            .terms
            .iter()
            .flat_map(|term| term.parts.iter().map(|part| finding.of(term, part)))
            .collect();
        report.aliased = aliased;

        let groups = self
            .terms
            .iter()
            .filter(|term| term.is_group() && columns.is_mixed);
        let covered = groups
            .map(|term| term.columns.start)
            .min()
            .unwrap_or(layout.features);
        let posterior = self
            .needs_covariance
            .then(|| search.posterior(&point, covered, &data))
            .transpose()?;
        columns.shift_intercepts(&mut point.w, -1.0);
        report.elapsed = clock.elapsed();
        Ok(MarginalFit {
            solution: self.solution(risk, point.w, setup.l2, report)?,
            posterior,
        })
    }

    /// Settles the roles that depend on the learner's settings, and cross-validates if some column needs that.
    fn set_up(&self, risk: &Shard<'_>, columns: &mut Columns<'_>) -> Result<Setup> {
        let (layout, values) = (columns.layout, &self.settings.values);
        crate::outcomes::non_negative("l2", values.l2)?;
        let unit = self.settings.with(|values| values.l2 = 1.0).penalty(risk)?;
        let mut bounds = Vec::from_iter(
            (0..layout.features)
                .map(|column| [unit.column(column).lower, unit.column(column).upper]),
        );
        for term in self.terms {
            let has_factor = values.penalty_factors.as_ref().is_some_and(|all| {
                all[term.columns.clone()]
                    .iter()
                    .any(|&factor| factor != 1.0)
            });
            ensure!(
                !has_factor || term.kind == OwnKind::Unpenalized,
                Unsupported,
                "`{}` finds its own penalty: give it no `penalty_factor`",
                term.name
            );
            for [lower, upper] in &mut bounds[term.columns.clone()] {
                (*lower, *upper) = (lower.max(term.bounds[0]), upper.min(term.bounds[1]));
                ensure!(
                    lower <= upper,
                    InvalidSetting,
                    "the bounds of `{}` go against its direction: change one of them",
                    term.name
                );
            }
        }
        let others = columns.with_role(|role| role == Role::Fixed);
        ensure!(
            values.l2 == 0.0 || !others.is_empty() && !self.tunes_others,
            Unsupported,
            "every term's penalty is chosen here: leave out `l2`"
        );
        for &column in others.iter().filter(|&&column| bounds[column] != NO_BOUNDS) {
            columns.roles[column] = if bounds[column] == [0.0; 2] {
                Role::LeftOut
            } else {
                Role::Bounded
            };
        }
        let tunes_others = self.tunes_others && !others.is_empty();
        columns.limit_tail(|column| {
            (tunes_others || values.l2 > 0.0) && unit.column(column).l2 > 0.0
        })?;
        self.check_covariance(columns)?;

        let is_tuned = |role: Role| role == Role::Given { is_tuned: true };
        let tuned = (tunes_others || columns.roles.iter().copied().any(is_tuned))
            .then(self.cross_validate)
            .transpose()?;
        let tuned_l2 = tuned
            .as_ref()
            .and_then(|fit| fit.report.penalty)
            .map_or(0.0, |(_, l2)| l2);
        let l2 = if tunes_others { tuned_l2 } else { values.l2 };
        let cases = risk.info.observations * self.weight_scale;
        let ridge = |(column, &role): (usize, &Role)| {
            cases * unit.column(column).l2 * if is_tuned(role) { tuned_l2 } else { l2 }
        };

        let start = tuned
            .map(std::sync::Arc::new)
            .or(self.settings.start.clone());
        let mut w = Settings {
            start,
            ..self.settings.clone()
        }
        .first_point(&risk.info)?;
        risk.info.shift_intercepts(&mut w, -1.0);
        w.resize((layout.features + 1) * layout.outputs, 0.0);
        columns.shift_intercepts(&mut w, 1.0);
        Ok(Setup {
            ridges: columns.roles.iter().enumerate().map(ridge).collect(),
            bounds,
            l2,
            tuned_l2,
            w,
        })
    }

    fn check_covariance(&self, columns: &Columns<'_>) -> Result<()> {
        let lacks_one = |term: &&OwnTerm| {
            term.columns
                .clone()
                .any(|column| !matches!(columns.roles[column], Role::Own(_)))
        };
        match self
            .terms
            .iter()
            .find(lacks_one)
            .filter(|_| self.needs_covariance)
        {
            None => Ok(()),
            Some(OwnTerm {
                name,
                kind: OwnKind::Unpenalized,
                ..
            }) => Err(fail!(
                Unsupported,
                "standard errors are not valid for `{name}`, which may lie on its bounds: write `ridge({name})`, or leave its direction out"
            )),
            Some(OwnTerm { name, .. }) => Err(fail!(
                Unsupported,
                "the penalty of `{name}` is cross-validated, which gives no standard errors: leave the term out, or for a factor write `(1 | ..)`"
            )),
        }
    }

    /// A fit of the fixed columns alone shows whether they separate the classes, and returns those that are aliased. It is also the
    /// start, unless there is one.
    fn fit_fixed_columns(
        &self,
        loss: &dyn Loss,
        data: &Observations<'_>,
        columns: &mut Columns<'_>,
        setup: &mut Setup,
    ) -> Result<Vec<usize>> {
        const TOLERANCE: f64 = 1e-6;
        let (layout, cases) = (
            columns.layout,
            data.rows() as f64 * data.weight_unit * self.weight_scale,
        );
        let fit = |columns: &Columns<'_>| {
            let chosen = columns.with_role(|role| role == Role::Fixed);
            let design = columns.copy(&data.design, &chosen, None)?;
            let fixed = RidgeFit::new(
                self.settings,
                loss,
                data,
                columns,
                (chosen, design),
                layout.intercept,
            );
            let mut w = vec![0.0; setup.w.len()];
            let penalty_of = |column: usize| (setup.ridges[column] / cases, NO_BOUNDS);
            let report = (!fixed.is_empty())
                .then(|| fixed.solve(&mut w, None, &penalty_of, Some(TOLERANCE)))
                .transpose()?;
            Ok::<_, crate::Error>((w, report.map(|report| report.aliased).unwrap_or_default()))
        };
        let (mut w, aliased) = fit(columns)?;
        if !aliased.is_empty() {
            aliased
                .iter()
                .for_each(|&column| columns.roles[column] = Role::LeftOut);
            w = fit(columns)?.0;
        }
        let left_out = columns.with_role(|role| role == Role::LeftOut);
        let has_start = setup.w.iter().any(|&w| w != 0.0)
            && left_out
                .iter()
                .flat_map(|&column| &setup.w[layout.span(column)])
                .all(|&w| w == 0.0);
        if !has_start {
            setup.w = w;
        }
        Ok(aliased)
    }

    fn solution(
        &self,
        risk: &Shard<'_>,
        mut w: Vec<f64>,
        l2: f64,
        report: Report,
    ) -> Result<Solution> {
        let layout = risk.info.layout();
        w.truncate(layout.unknowns());
        risk.info.shift_intercepts(&mut w, 1.0);
        let penalty = Penalty {
            l2,
            ..Penalty::none(layout)
        };
        Fitting::with_penalty(&Settings::default(), risk, Some(&penalty), |mut fitting| {
            fitting.w.copy_from_slice(&w);
            fitting.solution(report)
        })
    }
}

fn unknowns(columns: &Columns<'_>, ridges: &[f64]) -> Unknowns {
    let layout = columns.layout;
    let mut unknowns = Unknowns {
        places: Vec::new(),
        integrated: 0,
        blocks: vec![Vec::new(); columns.blocks.len()],
        pooling: columns.pooling(),
        ridges: Vec::new(),
    };
    for column in [&columns.head[..], &columns.tail(), &[layout.features]].concat() {
        let role = columns.roles.get(column).copied().unwrap_or(Role::Fixed);
        for place in layout.span(column) {
            if let Role::Own(block) = role {
                unknowns.blocks[block].push(unknowns.places.len());
            }
            unknowns.places.push(place);
            unknowns.ridges.push(
                ridges
                    .get(column)
                    .map_or(0.0, |&ridge| columns.ridge_in_search(column, ridge)),
            );
        }
        if role != Role::Fixed || !columns.is_mixed {
            unknowns.integrated = unknowns.places.len();
        }
    }
    unknowns
}

/// What the search has found, to be told term by term.
struct Finding<'a> {
    search: &'a Search<'a>,
    point: &'a Point,
    tuned_l2: f64,
}

impl Finding<'_> {
    fn of(&self, term: &OwnTerm, part: &TermPart) -> OwnPenalty {
        let columns = || {
            part.blocks
                .iter()
                .flat_map(|block| block.columns.iter().copied())
        };
        let mut found = OwnPenalty {
            term: part.name.clone(),
            columns: term.columns.clone(),
            is_curve: term.kind == OwnKind::Curve,
            ..OwnPenalty::default()
        };
        if let OwnKind::Group(name) = &term.kind {
            found.group = Some(name.clone());
        }
        let role = columns()
            .next()
            .map(|column| self.search.columns.roles[column]);
        match (role, &term.kind) {
            (_, OwnKind::Unpenalized) => {
                found.edf = Some(
                    columns()
                        .filter(|&column| self.point.w[column] != 0.0)
                        .count() as f64,
                )
            }
            (Some(Role::Own(block)), _) => {
                found.edf = Some(
                    self.point.freedoms[block..][..part.blocks.len()]
                        .iter()
                        .sum(),
                );
                let variance = if self.search.is_zero(self.point, block) {
                    0.0
                } else {
                    self.point.variances[block]
                };
                found.deviation = (!found.is_curve).then(|| variance.sqrt());
            }
            (None, OwnKind::Curve | OwnKind::Group(_)) => found.edf = Some(0.0),
            _ => found.l2 = Some(self.tuned_l2),
        }
        found
    }
}
