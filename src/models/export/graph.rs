//! Building an ONNX graph, from the standard operators of opset 13. One that matches strings needs opset 20.

use prost::Message;

use crate::kernel::Real;
use crate::models::threshold::DecisionThreshold;
use crate::outcomes::{Result, ensure};

// The numbers of element types and of attribute types in `onnx.proto`.
const FLOAT: i32 = 1;
pub(crate) const INT64: i32 = 7;
pub(crate) const STRING: i32 = 8;
pub(crate) const DOUBLE: i32 = 11;
const AN_INTEGER: i32 = 2;
#[cfg(feature = "frames")]
const A_STRING: i32 = 3;
#[cfg(feature = "frames")]
const LISTS: [i32; 2] = [7, 8];

const FULL_MATCH: &str = "RegexFullMatch";

/// The standard's operators for classical machine learning.
const CLASSICAL: &str = "ai.onnx.ml";

/// The names of the outputs. The values in between are numbered, behind `logitron_`.
#[cfg(feature = "frames")]
pub(crate) const OUTPUTS: [&str; 4] = ["label", "class", "scores", "probabilities"];

pub(super) fn real<T: Real>() -> i32 {
    if T::SINGLE { FLOAT } else { DOUBLE }
}

/// What a model does with its scores.
pub(crate) struct Head<'a> {
    pub classes: Vec<String>,
    pub event: Option<usize>,
    pub outputs: usize,
    pub tie_order: Option<&'a [usize]>,
    pub threshold: Option<DecisionThreshold>,
    pub probabilities: bool,
    /// Whether each score is a binary model's own.
    pub one_vs_all: bool,
}

impl Graph {
    fn next_name(&self) -> String {
        format!("logitron_{}", self.nodes.len() + self.constants.len())
    }

    /// A tensor with any number of rows, and perhaps a fixed number of columns.
    pub fn input(&mut self, name: &str, kind: i32, columns: Option<usize>) {
        self.inputs.push(value(name, kind, columns));
    }

    fn output(&mut self, name: &str, from: &str, kind: i32, columns: Option<usize>) {
        self.nodes.push(Node {
            inputs: vec![from.into()],
            output: name.into(),
            operator: "Identity".into(),
            ..Node::default()
        });
        self.outputs.push(value(name, kind, columns));
    }

    fn constant(
        &mut self,
        dims: &[usize],
        kind: i32,
        raw: Vec<u8>,
        strings: Vec<String>,
    ) -> String {
        let name = self.next_name();
        self.constants.push(Tensor {
            dims: dims.iter().map(|&size| size as i64).collect(),
            kind,
            name: name.clone(),
            raw,
            strings,
        });
        name
    }

    pub fn numbers<T: Real>(&mut self, dims: &[usize], values: &[T]) -> String {
        let raw = match T::SINGLE {
            true => values
                .iter()
                .flat_map(|value| (value.to_f64() as f32).to_le_bytes())
                .collect(),
            false => values
                .iter()
                .flat_map(|value| value.to_f64().to_le_bytes())
                .collect(),
        };
        self.constant(dims, real::<T>(), raw, Vec::new())
    }

    pub fn integers(&mut self, values: &[i64]) -> String {
        self.constant(
            &[values.len()],
            INT64,
            values
                .iter()
                .flat_map(|value| value.to_le_bytes())
                .collect(),
            Vec::new(),
        )
    }

    /// Returns the name of its result.
    pub fn add(&mut self, operator: &str, inputs: &[&str], attributes: &[(&str, i64)]) -> String {
        let attribute = |&(name, value): &(&str, i64)| Attribute {
            name: name.into(),
            integer: Some(value),
            kind: AN_INTEGER,
            ..Attribute::default()
        };
        let (inputs, output) = (
            inputs.iter().map(|&input| input.into()).collect(),
            self.next_name(),
        );
        let attributes = attributes.iter().map(attribute).collect();
        self.nodes.push(Node {
            inputs,
            output: output.clone(),
            operator: operator.into(),
            attributes,
            domain: String::new(),
        });
        output
    }

    /// The number that goes with each of some `words`, or else a `default`.
    #[cfg(feature = "frames")]
    pub fn look_up(
        &mut self,
        input: &str,
        (strings, integers): (Vec<String>, Vec<i64>),
        default: i64,
    ) -> String {
        let output = self.add("LabelEncoder", &[input], &[("default_int64", default)]);
        if let Some(node) = self.nodes.last_mut() {
            node.domain = CLASSICAL.into();
            node.attributes.extend([
                Attribute {
                    name: "values_int64s".into(),
                    integers,
                    kind: LISTS[0],
                    ..Attribute::default()
                },
                Attribute {
                    name: "keys_strings".into(),
                    strings,
                    kind: LISTS[1],
                    ..Attribute::default()
                },
            ]);
        }
        output
    }

    /// Whether each string matches a regular expression, in RE2's syntax.
    #[cfg(feature = "frames")]
    pub fn full_match(&mut self, input: &str, pattern: String) -> String {
        let output = self.add(FULL_MATCH, &[input], &[]);
        if let Some(node) = self.nodes.last_mut() {
            node.attributes.push(Attribute {
                name: "pattern".into(),
                string: Some(pattern),
                kind: A_STRING,
                ..Attribute::default()
            });
        }
        output
    }

    /// Adds the outputs that follow from the `scores`, and gives the file's bytes.
    pub fn finish<T: Real>(mut self, scores: &str, head: Head<'_>) -> Result<Vec<u8>> {
        let (count, first_largest) = (head.classes.len(), [("axis", 1), ("keepdims", 0)]);
        let entry = |key: String, class: usize| Entry {
            key,
            value: head.classes[class].clone(),
        };
        let mut metadata =
            Vec::from_iter((0..count).map(|class| entry(format!("class {class}"), class)));
        metadata.extend(head.event.map(|event| entry("event".into(), event)));
        let (mut logits, mut tie_order) = (scores.to_owned(), head.tie_order);
        if head.outputs == 1 {
            let scored = head.event.unwrap_or(1);
            metadata.push(entry("scores are for".into(), scored));
            let sides = self.numbers(
                &[1, 2],
                &[0, 1].map(|class| T::of(f64::from(class == scored))),
            );
            logits = self.add("Mul", &[scores, &sides], &[]);
            if scored == 0 {
                tie_order = tie_order.or(Some(&[1, 0]));
            }
        }
        let class = match (head.threshold, tie_order) {
            (Some(threshold), _) => {
                metadata.push(Entry {
                    key: "threshold".into(),
                    value: threshold.probability.to_string(),
                });
                self.decided::<T>(&logits, head.event.unwrap_or(1), threshold.cut)
            }
            (None, Some(order)) => {
                let order = self.integers(&Vec::from_iter(order.iter().map(|&k| k as i64)));
                let ordered = self.add("Gather", &[&logits, &order], &[("axis", 1)]);
                let place = self.add("ArgMax", &[&ordered], &first_largest);
                self.add("Gather", &[&order, &place], &[])
            }
            (None, None) => self.add("ArgMax", &[&logits], &first_largest),
        };
        let classes = self.constant(&[count], STRING, Vec::new(), head.classes);
        let label = self.add("Gather", &[&classes, &class], &[]);
        self.output("label", &label, STRING, None);
        self.output("class", &class, INT64, None);
        self.output("scores", scores, real::<T>(), Some(head.outputs));
        if head.probabilities {
            let logits = if head.one_vs_all {
                self.log_logistic::<T>(scores)
            } else {
                logits
            };
            let probabilities = self.add("Softmax", &[&logits], &[("axis", 1)]);
            self.output("probabilities", &probabilities, real::<T>(), Some(count));
        }
        let matches_strings = self.nodes.iter().any(|node| node.operator == FULL_MATCH);
        let (version, ir_version) = if matches_strings { (20, 9) } else { (13, 7) };
        let mut opsets = vec![Opset {
            domain: String::new(),
            version,
        }];
        opsets.extend(
            self.nodes
                .iter()
                .any(|node| node.domain == CLASSICAL)
                .then(|| Opset {
                    domain: CLASSICAL.into(),
                    version: 2,
                }),
        );
        let file = File {
            ir_version,
            producer: "logitron".into(),
            graph: Some(Self {
                name: "logitron".into(),
                ..self
            }),
            opsets,
            metadata,
        };
        ensure!(
            i32::try_from(file.encoded_len()).is_ok(),
            TooLarge,
            "the model is larger than the 2 GiB that an ONNX file can hold"
        );
        Ok(file.encode_to_vec())
    }

    /// The place of the `event` where its logit leads the other's by more than the `cut`, and else the other's.
    fn decided<T: Real>(&mut self, logits: &str, event: usize, cut: f64) -> String {
        let logits = if T::SINGLE {
            self.add("Cast", &[logits], &[("to", DOUBLE.into())])
        } else {
            logits.to_owned()
        };
        let signs = self.numbers(
            &[2],
            &[0, 1].map(|class| if class == event { 1.0 } else { -1.0 }),
        );
        let lead = self.add("MatMul", &[&logits, &signs], &[]);
        let cut = self.numbers(&[], &[cut]);
        let is_event = self.add("Greater", &[&lead, &cut], &[]);
        let side = self.add("Cast", &[&is_event], &[("to", INT64.into())]);
        let classes = self.integers(&[1 - event as i64, event as i64]);
        self.add("Gather", &[&classes, &side], &[])
    }

    /// `ln θ(s) = min(s, 0) − ln(1 + e^−|s|)`, from operators that runtimes also have in double precision.
    fn log_logistic<T: Real>(&mut self, scores: &str) -> String {
        let [zero, one] = [T::zero(), T::one()].map(|value| self.numbers(&[], &[value]));
        let tail = ["Abs", "Neg", "Exp"]
            .iter()
            .fold(scores.to_owned(), |value, operator| {
                self.add(operator, &[&value], &[])
            });
        let total = self.add("Add", &[&tail, &one], &[]);
        let (excess, hinge) = (
            self.add("Log", &[&total], &[]),
            self.add("Min", &[scores, &zero], &[]),
        );
        self.add("Sub", &[&hinge, &excess], &[])
    }
}

fn value(name: &str, kind: i32, columns: Option<usize>) -> Value {
    let mut dims = vec![Dimension {
        size: None,
        name: Some("rows".into()),
    }];
    dims.extend(columns.map(|columns| Dimension {
        size: Some(columns as i64),
        name: None,
    }));
    Value {
        name: name.into(),
        kind: Some(ValueType {
            tensor: Some(TensorType {
                kind,
                shape: Some(Shape { dims }),
            }),
        }),
    }
}

/// Declares the few messages and fields of `onnx.proto` that are used, under their numbers there.
macro_rules! messages {
    ($($name:ident { $($field:ident: $type:ty = ($($attribute:tt)+)),+ })+) => {$(
        #[derive(Clone, PartialEq, Message)]
        pub(crate) struct $name {
            $(#[prost($($attribute)+)] $field: $type),+
        }
    )+};
}

messages! {
    File { ir_version: i64 = (int64, tag = "1"), producer: String = (string, tag = "2"), graph: Option<Graph> = (message, optional, tag = "7"),
        opsets: Vec<Opset> = (message, repeated, tag = "8"), metadata: Vec<Entry> = (message, repeated, tag = "14") }
    Entry { key: String = (string, tag = "1"), value: String = (string, tag = "2") }
    Opset { domain: String = (string, tag = "1"), version: i64 = (int64, tag = "2") }
    Graph { nodes: Vec<Node> = (message, repeated, tag = "1"), name: String = (string, tag = "2"), constants: Vec<Tensor> = (message, repeated, tag = "5"),
        inputs: Vec<Value> = (message, repeated, tag = "11"), outputs: Vec<Value> = (message, repeated, tag = "12") }
    Node { inputs: Vec<String> = (string, repeated, tag = "1"), output: String = (string, tag = "2"), operator: String = (string, tag = "4"),
        attributes: Vec<Attribute> = (message, repeated, tag = "5"), domain: String = (string, tag = "7") }
    Attribute { name: String = (string, tag = "1"), integer: Option<i64> = (int64, optional, tag = "3"), integers: Vec<i64> = (int64, repeated, packed = "false", tag = "8"),
        string: Option<String> = (string, optional, tag = "4"), strings: Vec<String> = (string, repeated, tag = "9"), kind: i32 = (int32, tag = "20") }
    Tensor { dims: Vec<i64> = (int64, repeated, tag = "1"), kind: i32 = (int32, tag = "2"), strings: Vec<String> = (string, repeated, tag = "6"),
        name: String = (string, tag = "8"), raw: Vec<u8> = (bytes = "vec", tag = "9") }
    Value { name: String = (string, tag = "1"), kind: Option<ValueType> = (message, optional, tag = "2") }
    ValueType { tensor: Option<TensorType> = (message, optional, tag = "1") }
    TensorType { kind: i32 = (int32, tag = "1"), shape: Option<Shape> = (message, optional, tag = "2") }
    Shape { dims: Vec<Dimension> = (message, repeated, tag = "1") }
    Dimension { size: Option<i64> = (int64, optional, tag = "1"), name: Option<String> = (string, optional, tag = "2") }
}
