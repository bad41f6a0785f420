//! A graph's inputs, and the small steps that its parts share. Each value is a double, with the shape `[rows, 1]` or wider.

use crate::inputs::Class;
use crate::models::export::{DOUBLE, Graph, INT64, OUTPUTS, STRING};
use crate::outcomes::{Result, ensure};
use crate::tables::formula::{Basis, Call, Encoder, Levels, Use};

pub(super) struct Builder<'a> {
    pub encoder: &'a Encoder,
    pub graph: Graph,
    pub inputs: Vec<Input>,
    /// The offsets, and zeros that are NaN for a faulty row.
    pub addends: Vec<String>,
}

#[derive(Clone)]
pub(super) struct Input {
    pub name: String,
    pub is_text: bool,
    /// That of a list.
    pub length: Option<usize>,
}

impl<'a> Builder<'a> {
    pub fn new(encoder: &'a Encoder) -> Result<Self> {
        let plan = &encoder.plan;
        let are_compared = plan.is_read_as(|how| matches!(how, Use::Text(_)));
        let input = |(name, is_text): (&String, bool)| Input {
            name: name.clone(),
            is_text,
            length: None,
        };
        let mut inputs = Vec::from_iter(plan.variables.iter().zip(are_compared).map(input));
        for (atom, basis) in plan.atoms.iter().zip(&encoder.bases) {
            match (&atom.call, basis) {
                (&Call::Factor { variable, .. }, Basis::Levels(levels)) => {
                    inputs[variable].is_text |= !are_numbers(levels)
                }
                (Call::Group(variables), Basis::Groups(groups)) => {
                    for (&variable, levels) in variables.iter().zip(&groups.factors) {
                        inputs[variable].is_text |= !are_numbers(levels);
                    }
                }
                (&Call::List(variable), &Basis::List(length)) => {
                    inputs[variable].length = Some(length)
                }
                _ => {}
            }
        }

        let mut graph = Graph::default();
        for (
            Input {
                name,
                is_text,
                length,
            },
            is_number,
        ) in inputs
            .iter_mut()
            .zip(plan.is_read_as(|how| how == Use::Number))
        {
            ensure!(
                usize::from(*is_text) + usize::from(is_number) + usize::from(length.is_some()) <= 1,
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
            graph.input(name, if *is_text { STRING } else { DOUBLE }, *length);
        }
        Ok(Self {
            encoder,
            graph,
            inputs,
            addends: Vec::new(),
        })
    }

    pub fn apply(&mut self, operator: &str, inputs: &[&str]) -> String {
        self.graph.add(operator, inputs, &[])
    }

    pub fn with(&mut self, operator: &str, value: &str, constant: f64) -> String {
        let constant = self.graph.numbers(&[], &[constant]);
        self.apply(operator, &[value, &constant])
    }

    pub fn cast(&mut self, value: &str, kind: i32) -> String {
        self.graph.add("Cast", &[value], &[("to", kind.into())])
    }

    /// A 0 keeps the rows.
    pub fn shaped(&mut self, value: &str, shape: &[usize]) -> String {
        let shape = self
            .graph
            .integers(&Vec::from_iter(shape.iter().map(|&size| size as i64)));
        self.apply("Reshape", &[value, &shape])
    }

    /// The sum of each row of `[rows, n]`, as `[rows]`.
    pub fn row_sums(&mut self, value: &str) -> String {
        let axis = self.graph.integers(&[1]);
        self.graph
            .add("ReduceSum", &[value, &axis], &[("keepdims", 0)])
    }

    /// Where a number is not NaN.
    pub fn is_known(&mut self, value: &str) -> String {
        self.apply("Equal", &[value, value])
    }

    pub fn checked(&mut self, scores: &str) -> String {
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

    pub fn constant(&mut self, value: f64) -> String {
        self.graph.numbers(&[1, 1], &[value])
    }

    /// Some constants side by side.
    pub fn row(&mut self, values: &[f64]) -> String {
        self.graph.numbers(&[1, values.len()], values)
    }

    /// The value, or NaN where the `other` is not finite.
    pub fn spoiled_by(&mut self, value: &str, other: &str) -> String {
        let zeros = self.apply("Sub", &[other, other]);
        self.apply("Add", &[value, &zeros])
    }

    /// The value, but a constant where a condition holds.
    pub fn unless(&mut self, condition: &str, constant: f64, value: &str) -> String {
        let constant = self.constant(constant);
        self.apply("Where", &[condition, &constant, value])
    }

    /// For each row, the sum of the `weights` of those of some conditions that hold.
    pub fn weighted_count(&mut self, conditions: &str, weights: &[f64]) -> String {
        let flags = self.cast(conditions, DOUBLE);
        let weights = self.graph.numbers(&[weights.len(), 1], weights);
        self.apply("MatMul", &[&flags, &weights])
    }

    /// A whole number as an index of the shape `[rows]`. NaN gives 0, and spoils the scores.
    pub fn index(&mut self, value: &str) -> String {
        let zeros = self.apply("Sub", &[value, value]);
        self.addends.push(zeros);
        let is_known = self.is_known(value);
        let first = self.constant(0.0);
        let known = self.apply("Where", &[&is_known, value, &first]);
        let flat = self.row_sums(&known);
        self.cast(&flat, INT64)
    }
}

/// Whether each level is a number, and no two are the same one.
fn are_numbers(levels: &Levels) -> bool {
    let is_number = |name: &String| Class::from(name.as_str()).as_number().is_some();
    !levels.names.is_empty()
        && levels.names.iter().all(is_number)
        && levels.numbers.values().all(Option::is_some)
}
