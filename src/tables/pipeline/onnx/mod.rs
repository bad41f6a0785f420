//! A pipeline as an ONNX graph. Each number has the shape `[rows, 1]`, and each level `[rows]`.
//!
//! A graph has no errors of its own. So a row that would be one here asks for an index out of range, which stops the run.

use super::PipelineModel;
use crate::inputs::Class;
use crate::losses::LinkFunction;
use crate::models::Decoder;
use crate::models::export::{DOUBLE, Graph, Head, INT64, OUTPUTS, STRING, check_link};
use crate::outcomes::{Result, ensure, fail, limits};
use crate::tables::formula::{
    Axis, Basis, Call, Encoder, Expression, Function, Levels, Operator, Space,
};

/// An atom in the graph.
enum Value {
    /// `[rows, width]`
    Numbers(String),
    Level(String),
}

impl PipelineModel {
    /// The model as the bytes of an ONNX file, with the outputs of [`Model::to_onnx`](crate::Model::to_onnx).
    ///
    /// It has an input of shape `[rows]` for each variable: a string for a factor of words, spelled exactly as in training,
    /// and else a double. A gap is NaN or the empty string. A row that this model would refuse stops the run.
    ///
    /// ```
    /// use logitron::{Formula, Frame, LogisticRegression, Pipeline};
    ///
    /// let frame = Frame::new().with("y", [0, 1, 0, 1])?.with("x", [1, 2, 3, 4])?.with("arm", ["a", "a", "b", "b"])?;
    /// let model = Pipeline::new(Formula::new("y ~ log(x) * arm")?, LogisticRegression::new().l2(0.1)).fit(&frame)?;
    /// assert!(!model.to_onnx()?.is_empty());
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// Naming the term, for `hash` and `words`, which no standard operator can express. Also for one-vs-one and output codes.
    pub fn to_onnx(&self) -> Result<Vec<u8>> {
        let (encoder, decoder, outputs) = (
            &*self.formula.encoder,
            self.model.scorer.decoder(),
            self.outputs(),
        );
        ensure!(
            decoder.is_none_or(|decoder| *decoder == Decoder::Largest),
            Unsupported,
            "ONNX has no form for one-vs-one or output codes"
        );
        ensure!(
            self.model.scorer.cuts().is_none(),
            Unsupported,
            "an ordinal model has no ONNX form here: save it as JSON"
        );
        let link = self.model.scorer.member_link();
        check_link(link)?;
        self.model.require_classes()?;
        let mut builder = Builder::new(encoder)?;
        let values = Vec::from_iter((0..encoder.bases.len()).map(|atom| builder.atom(atom)));
        // A table has a place for each base level too.
        let size = |axes: &[Axis]| {
            axes.iter()
                .map(|axis| axis.skipped + axis.width)
                .fold(outputs, usize::saturating_mul)
        };
        let numbers = encoder
            .layout(Space::Slots)
            .terms
            .iter()
            .map(|(_, axes)| size(axes))
            .fold(0, usize::saturating_add);
        ensure!(
            numbers <= limits::COEFFICIENTS,
            TooLarge,
            "the terms' tables are larger than the 2 GiB that an ONNX file can hold"
        );
        let mut parts = std::mem::take(&mut builder.addends);
        parts.extend(
            (0..encoder.plan.terms.len())
                .filter_map(|term| builder.term(term, &values, self.slots(), outputs)),
        );
        ensure!(
            !parts.is_empty(),
            Unsupported,
            "the formula reads nothing, so a graph could not tell how many rows there are"
        );
        let start = builder.graph.numbers(&[outputs], &self.intercepts);
        let scores = parts
            .iter()
            .fold(start, |sum, part| builder.apply("Add", &[&sum, part]));
        let (scores, classes) = (
            builder.checked(&scores),
            self.classes().iter().map(Class::to_string).collect(),
        );
        let probabilities = self.model.scorer.has_log_odds() && link == LinkFunction::Logit;
        builder.graph.finish::<f64>(
            &scores,
            Head {
                classes,
                event: self.model.event,
                outputs,
                tie_order: None,
                probabilities,
                one_vs_all: decoder.is_some(),
            },
        )
    }
}

struct Builder<'a> {
    encoder: &'a Encoder,
    graph: Graph,
    /// Each variable's name in the graph, and whether it is text.
    inputs: Vec<(String, bool)>,
    /// The offsets, and zeros that are NaN for a faulty row.
    addends: Vec<String>,
}

impl<'a> Builder<'a> {
    fn new(encoder: &'a Encoder) -> Result<Self> {
        let (plan, mut graph) = (&encoder.plan, Graph::default());
        let mut inputs = Vec::from_iter(plan.variables.iter().map(|name| (name.clone(), false)));
        for (atom, basis) in plan.atoms.iter().zip(&encoder.bases) {
            match (&atom.call, basis) {
                (Call::Hash { .. } | Call::Words { .. }, _) => {
                    return Err(fail!(
                        Unsupported,
                        "ONNX's standard operators cannot express `{}`: leave that term out",
                        atom.text
                    ));
                }
                (&Call::Factor { variable, .. }, Basis::Levels(levels)) => {
                    inputs[variable].1 |= numbers_of(levels).is_none()
                }
                _ => {}
            }
        }
        for ((name, is_text), is_number) in inputs
            .iter_mut()
            .zip(plan.is_read_by(|call| call.expression().is_some()))
        {
            ensure!(
                !(*is_text && is_number),
                Unsupported,
                "`{name}` is read as words and as numbers, but an ONNX input has one type"
            );
            while OUTPUTS.contains(&name.as_str())
                || name.starts_with("logitron_")
                || name.is_empty()
            {
                name.insert_str(0, "input_");
                ensure!(
                    !plan.variables.contains(name),
                    Unsupported,
                    "two ONNX inputs would be named `{name}`: rename a column"
                );
            }
            graph.input(name, if *is_text { STRING } else { DOUBLE }, None);
        }
        Ok(Self {
            encoder,
            graph,
            inputs,
            addends: Vec::new(),
        })
    }

    fn apply(&mut self, operator: &str, inputs: &[&str]) -> String {
        self.graph.add(operator, inputs, &[])
    }

    fn with(&mut self, operator: &str, value: &str, constant: f64) -> String {
        let constant = self.graph.numbers(&[], &[constant]);
        self.apply(operator, &[value, &constant])
    }

    fn cast(&mut self, value: &str, kind: i32) -> String {
        self.graph.add("Cast", &[value], &[("to", kind.into())])
    }

    /// A 0 keeps the rows.
    fn shaped(&mut self, value: &str, shape: &[usize]) -> String {
        let shape = self
            .graph
            .integers(&Vec::from_iter(shape.iter().map(|&size| size as i64)));
        self.apply("Reshape", &[value, &shape])
    }

    /// The sum of each row of `[rows, n]`, as `[rows]`.
    fn row_sums(&mut self, value: &str) -> String {
        let axis = self.graph.integers(&[1]);
        self.graph
            .add("ReduceSum", &[value, &axis], &[("keepdims", 0)])
    }

    /// Where a number is not NaN.
    fn is_known(&mut self, value: &str) -> String {
        self.apply("Equal", &[value, value])
    }

    fn checked(&mut self, scores: &str) -> String {
        let zeros = self.apply("Sub", &[scores, scores]);
        let sums = self.row_sums(&zeros);
        let is_sound = self.is_known(&sums);
        let is_faulty = self.apply("Not", &[&is_sound]);
        let (index, only) = (
            self.cast(&is_faulty, INT64),
            self.graph.numbers(&[1, 1], &[0.0]),
        );
        let zeros = self.apply("Gather", &[&only, &index]);
        self.apply("Add", &[scores, &zeros])
    }

    fn raw(&mut self, variable: usize) -> String {
        self.shaped(&self.inputs[variable].0.clone(), &[0, 1])
    }

    /// It is also noted as an addend, which spoils the scores unless it is finite.
    fn expression(&mut self, expression: &Expression) -> String {
        let value = match expression {
            Expression::Constant(value) => return self.graph.numbers(&[1, 1], &[*value]),
            &Expression::Variable(variable) => {
                let raw = self.raw(variable);
                self.encoder.fills[variable].map_or(raw.clone(), |fill| {
                    let (is_known, fill) = (self.is_known(&raw), self.graph.numbers(&[], &[fill]));
                    self.apply("Where", &[&is_known, &raw, &fill])
                })
            }
            Expression::Apply(function, inner) => {
                let inner = self.expression(inner);
                self.function(*function, &inner)
            }
            Expression::Chain(first, rest) => {
                rest.iter()
                    .fold(self.expression(first), |left, (operator, right)| {
                        let right = self.expression(right);
                        self.operator(*operator, [&left, &right])
                    })
            }
        };
        let zeros = self.apply("Sub", &[&value, &value]);
        self.addends.push(zeros);
        value
    }

    fn function(&mut self, function: Function, x: &str) -> String {
        let (operator, shift, divisor) = match function {
            Function::Negative => ("Neg", 0.0, 1.0),
            Function::Abs => ("Abs", 0.0, 1.0),
            Function::Exp => ("Exp", 0.0, 1.0),
            Function::Sqrt => ("Sqrt", 0.0, 1.0),
            Function::Log => ("Log", 0.0, 1.0),
            Function::Log1p => ("Log", 1.0, 1.0),
            Function::Log2 => ("Log", 0.0, std::f64::consts::LN_2),
            Function::Log10 => ("Log", 0.0, std::f64::consts::LN_10),
        };
        let shifted = self.with("Add", x, shift);
        let value = self.apply(operator, &[&shifted]);
        self.with("Div", &value, divisor)
    }

    fn operator(&mut self, operator: Operator, sides: [&str; 2]) -> String {
        let (comparison, is_negated) = match operator {
            Operator::Plus => return self.apply("Add", &sides),
            Operator::Minus => return self.apply("Sub", &sides),
            Operator::Times => return self.apply("Mul", &sides),
            Operator::Over => return self.apply("Div", &sides),
            Operator::Power => return self.apply("Pow", &sides),
            Operator::Below | Operator::AtLeast => ("Less", operator == Operator::AtLeast),
            Operator::Above | Operator::AtMost => ("Greater", operator == Operator::AtMost),
            _ => ("Equal", operator == Operator::Unequal),
        };
        let holds = self.apply(comparison, &sides);
        let holds = if is_negated {
            self.apply("Not", &[&holds])
        } else {
            holds
        };
        self.cast(&holds, DOUBLE)
    }

    /// For each row, the sum of the `values` at those `points` with which `x` compares so, as an integer.
    fn count(&mut self, x: &str, comparison: Operator, points: &[f64], values: &[f64]) -> String {
        // A point that counts nothing keeps the list from being empty.
        let [points, values] = [points, values].map(|list| {
            self.graph
                .numbers(&[1, list.len() + 1], &[list, &[0.0]].concat())
        });
        let holds = self.operator(comparison, [x, &points]);
        let counted = self.apply("Mul", &[&holds, &values]);
        let sums = self.row_sums(&counted);
        self.cast(&sums, INT64)
    }

    fn atom(&mut self, atom: usize) -> Value {
        let (call, basis) = (
            &self.encoder.plan.atoms[atom].call,
            &self.encoder.bases[atom],
        );
        let x = call
            .expression()
            .map(|x| self.expression(x))
            .unwrap_or_default();
        match (call, basis) {
            (&Call::Factor { variable, .. }, Basis::Levels(levels)) => {
                Value::Level(self.level(variable, levels))
            }
            (&Call::IsMissing(variable), _) => Value::Numbers(self.is_missing(variable)),
            (Call::Offset(_), _) => {
                self.addends.push(x.clone());
                Value::Numbers(x)
            }
            (_, Basis::Bins(cuts)) => {
                Value::Level(self.count(&x, Operator::Above, cuts, &vec![1.0; cuts.len()]))
            }
            (_, Basis::Polynomial(it)) => {
                let centred = self.with("Sub", &x, it.centre);
                let u = self.with("Div", &centred, it.scale);
                let [mut last, mut carried] =
                    [it.first, 0.0].map(|value| self.graph.numbers(&[], &[value]));
                let mut columns = Vec::new();
                for (&mean, &norm) in it.means.iter().zip(&it.norms) {
                    let factor = self.with("Sub", &u, mean);
                    let product = self.apply("Mul", &[&factor, &last]);
                    let next = self.apply("Sub", &[&product, &carried]);
                    (carried, last) =
                        (self.with("Mul", &last, norm), self.with("Div", &next, norm));
                    columns.push(last.clone());
                }
                Value::Numbers(self.graph.add(
                    "Concat",
                    &Vec::from_iter(columns.iter().map(String::as_str)),
                    &[("axis", 1)],
                ))
            }
            (_, Basis::Spline(it)) => {
                let (count, knots) = (it.knots.len(), &it.knots[..]);
                let stretch = self.count(&x, Operator::AtLeast, knots, &vec![1.0; count]);
                let starts = self
                    .graph
                    .numbers(&[count + 1, 1], &[&knots[..1], knots].concat());
                let start = self.apply("Gather", &[&starts, &stretch]);
                let beyond = self.apply("Sub", &[&x, &start]);
                let (u, zero) = (
                    self.with("Div", &beyond, it.range()),
                    self.graph.numbers(&[], &[0.0]),
                );
                Value::Numbers((0..4).rev().fold(zero, |higher, power| {
                    let table =
                        Vec::from_iter(it.pieces.iter().flatten().map(|cubic| cubic[power]));
                    let table = self.graph.numbers(&[count + 1, it.width()], &table);
                    let (own, higher) = (
                        self.apply("Gather", &[&table, &stretch]),
                        self.apply("Mul", &[&u, &higher]),
                    );
                    self.apply("Add", &[&own, &higher])
                }))
            }
            _ => Value::Numbers(x),
        }
    }

    fn is_missing(&mut self, variable: usize) -> String {
        if self.inputs[variable].1 {
            let flags =
                self.graph
                    .look_up(&self.inputs[variable].0, (vec![String::new()], vec![1]), 0);
            let flags = self.cast(&flags, DOUBLE);
            return self.shaped(&flags, &[0, 1]);
        }
        let raw = self.raw(variable);
        self.operator(Operator::Unequal, [&raw, &raw])
    }

    /// The average comes after all the levels.
    fn level(&mut self, variable: usize, levels: &Levels) -> String {
        let (options, average) = (self.encoder.plan.options, levels.count() as i64);
        let (refused, has_default) = (
            average + 1,
            options.average_unseen || options.pool_rare.is_some(),
        );
        let unseen = if has_default {
            levels.rare().map_or(average, i64::from)
        } else {
            refused
        };
        let gap = if options.impute {
            average - i64::from(levels.has_missing)
        } else {
            refused
        };
        let level = match numbers_of(levels).filter(|_| !self.inputs[variable].1) {
            Some(numbers) => {
                let (raw, flags) = (self.raw(variable), self.is_missing(variable));
                let changes =
                    Vec::from_iter((0..numbers.len() as i64).map(|level| (level - unseen) as f64));
                let known = self.count(&raw, Operator::Equal, &numbers, &changes);
                let (missing, start) = (
                    self.count(&flags, Operator::Equal, &[1.0], &[(gap - unseen) as f64]),
                    self.graph.integers(&[unseen]),
                );
                let change = self.apply("Add", &[&known, &missing]);
                self.apply("Add", &[&change, &start])
            }
            None => {
                let words = levels
                    .names
                    .iter()
                    .cloned()
                    .zip(0..)
                    .chain([(String::new(), gap)])
                    .unzip();
                self.graph.look_up(&self.inputs[variable].0, words, unseen)
            }
        };
        let allowed = self.graph.integers(&Vec::from_iter(0..refused));
        self.apply("Gather", &[&allowed, &level])
    }

    /// Its part in the scores, unless it has no columns. The levels pick a table, and the numbers multiply that.
    fn term(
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

/// The levels, if all are numbers.
fn numbers_of(levels: &Levels) -> Option<Vec<f64>> {
    let numbers: Option<Vec<f64>> = levels
        .names
        .iter()
        .map(|name| Class::from(name.as_str()).as_number())
        .collect();
    numbers.filter(|numbers| !numbers.is_empty())
}
