//! A formula's atoms in a graph, and each term's part in the scores.

use super::builder::Builder;
use super::edges::{Edge, is_exact};
use super::numbers::inexact;
use super::text::{MISSING, UNSEEN};
use crate::outcomes::{Result, fail};
use crate::tables::formula::{Basis, Call, Groups, Levels, Polynomial, Recoding, Space, Spline};
use crate::tables::frame::Cell;

/// An atom in the graph.
pub(super) enum Value {
    /// `[rows, width]`
    Numbers(String),
    /// `[rows]`, as integers.
    Level(String),
}

impl Builder<'_> {
    pub fn atom(&mut self, atom: usize) -> Result<Value> {
        let call = &self.encoder.plan.atoms[atom].call;
        let basis = &self.encoder.bases[atom];
        let numbers = match (call, basis, call.expression()) {
            (&Call::Factor { variable, .. }, Basis::Levels(levels), _) => {
                let level = self.level_of_variable(variable, levels);
                return Ok(self.level(&level, levels));
            }
            (Call::Recoded(recoding), Basis::Levels(levels), _) => {
                let level = self.level_of_recoding(recoding, levels)?;
                return Ok(self.level(&level, levels));
            }
            (_, Basis::Bins(cuts), Some(x)) => {
                let bin = self.count_holding(x, cuts.iter().copied().map(Edge::above).collect())?;
                return Ok(Value::Level(self.index(&bin)));
            }
            (_, Basis::Steps(cuts), Some(x)) => {
                let bin = self.count_holding(x, cuts.iter().copied().map(Edge::above).collect())?;
                let bin = self.index(&bin);
                let steps = (0..=cuts.len())
                    .flat_map(|bin| (0..cuts.len()).map(move |cut| f64::from(cut < bin)));
                let table = self
                    .graph
                    .numbers(&[cuts.len() + 1, cuts.len()], &Vec::from_iter(steps));
                return Ok(Value::Numbers(self.apply("Gather", &[&table, &bin])));
            }
            (Call::Group(variables), Basis::Groups(groups), _) => {
                return Ok(self.group(variables, groups));
            }
            (&Call::IsMissing(variable), ..) => self.is_missing(variable),
            (&Call::List(variable), ..) => self.list(variable),
            (.., Some(x)) => self.expression(x)?,
            _ => {
                return Err(fail!(
                    Unsupported,
                    "it has no standard operator. Leave that term out"
                ));
            }
        };
        // A faulty number has to spoil the scores even where its term has no columns.
        let zeros = self.apply("Sub", &[&numbers, &numbers]);
        let zeros = self.row_sums(&zeros);
        let zeros = self.shaped(&zeros, &[0, 1]);
        self.addends.push(zeros);
        if matches!(call, Call::Offset(_)) {
            self.addends.push(numbers.clone());
        }
        Ok(Value::Numbers(match basis {
            Basis::Polynomial(polynomial) => self.polynomial(polynomial, &numbers),
            Basis::Spline(spline) | Basis::Smooth(spline) => self.spline(spline, &numbers),
            _ => numbers,
        }))
    }

    fn list(&mut self, variable: usize) -> String {
        let list = self.raw(variable);
        if !self.encoder.plan.options.impute {
            return list;
        }
        let flag = self.is_missing(variable);
        let is_missing = self.with("Equal", &flag, 1.0);
        self.unless(&is_missing, 0.0, &list)
    }

    fn polynomial(&mut self, polynomial: &Polynomial, x: &str) -> String {
        let centred = self.with("Sub", x, polynomial.centre);
        let u = self.with("Div", &centred, polynomial.scale);
        let mut last = self.constant(polynomial.first);
        let mut carried = self.constant(0.0);
        let mut columns = Vec::new();
        for (&mean, &norm) in polynomial.means.iter().zip(&polynomial.norms) {
            let factor = self.with("Sub", &u, mean);
            let product = self.apply("Mul", &[&factor, &last]);
            let next = self.apply("Sub", &[&product, &carried]);
            carried = self.with("Mul", &last, norm);
            last = self.with("Div", &next, norm);
            columns.push(last.clone());
        }
        self.graph.add(
            "Concat",
            &Vec::from_iter(columns.iter().map(String::as_str)),
            &[("axis", 1)],
        )
    }

    /// It is continuous, so rounding may choose either stretch at a knot.
    fn spline(&mut self, spline: &Spline, x: &str) -> String {
        let knots = &spline.knots[..];
        let points = self.row(knots);
        let is_below = self.apply("Less", &[x, &points]);
        let lacking = self.weighted_count(&is_below, &vec![-1.0; knots.len()]);
        let stretch = self.with("Add", &lacking, knots.len() as f64);
        let stretch = self.index(&stretch);

        let starts = self
            .graph
            .numbers(&[knots.len() + 1, 1], &[&knots[..1], knots].concat());
        let start = self.apply("Gather", &[&starts, &stretch]);
        let beyond = self.apply("Sub", &[x, &start]);
        let u = self.with("Div", &beyond, spline.range());
        let mut value = self.constant(0.0);
        for power in (0..4).rev() {
            let table = Vec::from_iter(spline.pieces.iter().flatten().map(|cubic| cubic[power]));
            let table = self
                .graph
                .numbers(&[knots.len() + 1, spline.width()], &table);
            let own = self.apply("Gather", &[&table, &stretch]);
            let higher = self.apply("Mul", &[&u, &value]);
            value = self.apply("Add", &[&own, &higher]);
        }
        value
    }

    /// The level, `UNSEEN` or `MISSING`.
    fn level_of_variable(&mut self, variable: usize, levels: &Levels) -> String {
        if self.inputs[variable].is_text {
            return self.level_of_text(variable, levels);
        }
        let raw = self.raw(variable);
        let level = self.level_of_number(&raw, numbered(levels));
        let is_known = self.is_known(&raw);
        let missing = self.constant(MISSING);
        self.apply("Where", &[&is_known, &level, &missing])
    }

    fn level_of_recoding(&mut self, recoding: &Recoding, levels: &Levels) -> Result<String> {
        if !is_exact(&recoding.value) {
            return Err(inexact());
        }
        let value = self.expression(&recoding.value)?;
        let labels = recoding.labels.iter().zip(0..);
        let placed = labels.filter_map(|(label, place)| {
            Some((f64::from(place), levels.find(&Cell::from(label.as_str()))?))
        });
        let known = if recoding.labels.is_empty() {
            numbered(levels)
        } else {
            placed.collect()
        };
        let level = self.level_of_number(&value, known);
        Ok(self.spoiled_by(&level, &value))
    }

    /// The level of whichever of the `known` numbers a value is, or `UNSEEN`.
    fn level_of_number(&mut self, value: &str, known: Vec<(f64, u32)>) -> String {
        // One that nothing equals keeps the list from being empty.
        let known = known
            .into_iter()
            .map(|(number, level)| (number, f64::from(level) - UNSEEN));
        let (numbers, changes): (Vec<f64>, Vec<f64>) = known.chain([(f64::NAN, 0.0)]).unzip();
        let numbers = self.row(&numbers);
        let is_equal = self.apply("Equal", &[value, &numbers]);
        let change = self.weighted_count(&is_equal, &changes);
        self.with("Add", &change, UNSEEN)
    }

    /// A new group comes after all the others. So does a missing one, if those are imputed.
    fn group(&mut self, variables: &[usize], groups: &Groups) -> Value {
        // A level that is not known takes the key below 0, whatever the others add.
        const NO_KEY: f64 = -1e18;
        let missing = if self.encoder.plan.options.impute {
            NO_KEY
        } else {
            f64::NAN
        };
        let mut key = self.constant(0.0);
        for (&variable, levels) in variables.iter().zip(&groups.factors) {
            let found = self.level_of_variable(variable, levels);
            let mut level = found.clone();
            for (code, stand_in) in [(UNSEEN, NO_KEY), (MISSING, missing)] {
                let has_code = self.with("Equal", &found, code);
                level = self.unless(&has_code, stand_in, &level);
            }
            let shifted = self.with("Mul", &key, levels.count() as f64);
            key = self.apply("Add", &[&shifted, &level]);
        }
        let mut group = key.clone();
        if !groups.keys.iter().copied().eq(0..groups.keys.len() as u64) || variables.len() > 1 {
            group = self.level_of_number(
                &key,
                groups.keys.iter().map(|&key| key as f64).zip(0..).collect(),
            );
            group = self.spoiled_by(&group, &key);
        }
        let is_new = self.with("Less", &group, 0.0);
        let group = self.unless(&is_new, groups.keys.len() as f64, &group);
        Value::Level(self.index(&group))
    }

    /// Does with an unseen level and a missing value what the formula says. The average comes after all the levels.
    fn level(&mut self, found: &str, levels: &Levels) -> Value {
        let options = self.encoder.plan.options;
        let average = levels.count() as f64;
        let allows_unseen = options.average_unseen || options.pool_rare.is_some();
        let unseen = allows_unseen.then(|| levels.rare().map_or(average, f64::from));
        let missing = options
            .impute
            .then(|| average - f64::from(levels.has_missing));
        let mut level = found.to_owned();
        for (code, stand_in) in [(UNSEEN, unseen), (MISSING, missing)] {
            let has_code = self.with("Equal", found, code);
            level = self.unless(&has_code, stand_in.unwrap_or(f64::NAN), &level);
        }
        Value::Level(self.index(&level))
    }

    /// Its part in the scores, unless it has no columns. The levels pick a table, and the numbers multiply that.
    pub fn term(
        &mut self,
        term: usize,
        values: &[Value],
        coefficients: &[f64],
        outputs: usize,
    ) -> Option<String> {
        let (slots, axes) = Some(&self.encoder.layout(Space::Slots).terms[term])
            .filter(|(slots, _)| !slots.is_empty())?;
        let (mut level, mut numbers): (Option<String>, Option<String>) = (None, None);
        // Each slot's place among the combinations of levels, and among the products of numbers.
        let (mut sizes, mut places) = ([1, 1], vec![[0, 0]]);
        for axis in axes {
            let (side, size) = match &values[axis.atom] {
                Value::Level(own) => {
                    let stride = self.graph.integers(&[sizes[0] as i64]);
                    let own = self.apply("Mul", &[own, &stride]);
                    level = Some(
                        level.map_or(own.clone(), |earlier| self.apply("Add", &[&earlier, &own])),
                    );
                    (0, axis.skipped + axis.width)
                }
                Value::Numbers(own) => {
                    numbers = Some(numbers.map_or(own.clone(), |earlier| {
                        let (outer, inner) = (
                            self.shaped(own, &[0, axis.width, 1]),
                            self.shaped(&earlier, &[0, 1, sizes[1]]),
                        );
                        let product = self.apply("Mul", &[&outer, &inner]);
                        self.shaped(&product, &[0, axis.width * sizes[1]])
                    }));
                    (1, axis.width)
                }
            };
            let moved = |own: usize| {
                places.iter().map(move |place: &[usize; 2]| {
                    std::array::from_fn(|n| place[n] + usize::from(n == side) * own * sizes[side])
                })
            };
            places = (axis.skipped..axis.skipped + axis.width)
                .flat_map(moved)
                .collect();
            sizes[side] *= size;
        }
        let mut table = vec![0.0; sizes[0] * sizes[1] * outputs];
        for (slot, [level, number]) in slots.clone().zip(places) {
            table[(level * sizes[1] + number) * outputs..][..outputs]
                .copy_from_slice(&coefficients[slot * outputs..][..outputs]);
        }
        let table = self.graph.numbers(&[sizes[0], sizes[1], outputs], &table);
        let picked = level.map_or(table.clone(), |level| {
            self.apply("Gather", &[&table, &level])
        });
        let part = numbers.map_or(picked.clone(), |numbers| {
            let row = self.shaped(&numbers, &[0, 1, sizes[1]]);
            self.apply("MatMul", &[&row, &picked])
        });
        Some(self.shaped(&part, &[0, outputs]))
    }
}

/// The numbers that are levels, in an order that is the same for each export.
fn numbered(levels: &Levels) -> Vec<(f64, u32)> {
    let mut known = Vec::from_iter(
        levels
            .numbers
            .iter()
            .filter_map(|(&bits, &level)| Some((f64::from_bits(bits), level?))),
    );
    known.sort_by(|a, b| a.0.total_cmp(&b.0));
    known
}
