//! ONNX graphs of linear models, from the standard operators of opset 13.

use std::fmt::Display;

use prost::Message;

use super::support::{gives_probabilities, one_vs_all};
use crate::base::{Real, Result, ensure};
use crate::model::{Ensemble, Linear, Model};

impl<T: Real, L: Display, F> Model<L, Linear<T, F>> {
    /// The model as the bytes of an ONNX file.
    ///
    /// Its input `x` has a row for each sample, in the model's scalar type. Its outputs are `label` (as text),
    /// `class` (the label's place), `scores`, and for a built-in logistic loss, `probabilities`.
    ///
    /// ```
    /// let model = logitron::LogisticRegression::new().l2(0.1).fit(&[[0.0_f32], [1.0]], &["no", "yes"])?;
    /// assert!(!model.to_onnx()?.is_empty());
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// If it is larger than the format's 2 GiB.
    pub fn to_onnx(&self) -> Result<Vec<u8>> {
        encode(self, &self.scorer, gives_probabilities::<F>(), false)
    }
}

impl<T: Real, L: Display, F> Model<L, Ensemble<Linear<T, F>>> {
    /// A one-vs-all model as the bytes of an ONNX file, with the same inputs and outputs as a linear one.
    ///
    /// # Errors
    /// For another strategy, or if it is larger than the format's 2 GiB.
    pub fn to_onnx(&self) -> Result<Vec<u8>> {
        encode(self, one_vs_all(&self.scorer)?, gives_probabilities::<F>(), true)
    }
}

// The numbers of element types in `onnx.proto`.
const FLOAT: i32 = 1;
const INT64: i32 = 7;
const STRING: i32 = 8;
const DOUBLE: i32 = 11;

fn encode<T: Real, F, S>(
    Model { classes, tie_order, .. }: &Model<impl Display, S>,
    scorer: &Linear<T, F>,
    probabilities: bool,
    separate: bool,
) -> Result<Vec<u8>> {
    let ((outputs, features), real) = (scorer.coefficients().shape(), if T::SINGLE { FLOAT } else { DOUBLE });
    let numbers = |name: &str, dims: &[usize], values: &[T]| {
        let raw = match T::SINGLE {
            true => values.iter().flat_map(|value| (value.to_f64() as f32).to_le_bytes()).collect(),
            false => values.iter().flat_map(|value| value.to_f64().to_le_bytes()).collect(),
        };
        Tensor {
            dims: dims.iter().map(|&size| size as i64).collect(),
            kind: real,
            name: name.into(),
            raw,
            strings: Vec::new(),
        }
    };
    let labels = Tensor {
        dims: vec![classes.len() as i64],
        kind: STRING,
        name: "classes".into(),
        strings: classes.iter().map(ToString::to_string).collect(),
        raw: Vec::new(),
    };
    let mut graph =
        Graph { name: "logitron".into(), inputs: vec![value("x", real, Some(features))], ..Graph::default() };
    graph.constants = vec![
        numbers("w", &[features, outputs], scorer.coefficients().as_slice()),
        numbers("b", &[outputs], scorer.intercepts().as_slice()),
        labels,
    ];
    graph.outputs =
        vec![value("label", STRING, None), value("class", INT64, None), value("scores", real, Some(outputs))];

    graph.add("Gemm", &["x", "w", "b"], "scores", &[]);
    let mut logits = "scores";
    if outputs == 1 {
        graph.constants.push(numbers("sides", &[1, 2], &[T::zero(), T::one()]));
        logits = graph.add("Mul", &["scores", "sides"], "logits", &[]);
    }
    let first_largest = [("axis", 1), ("keepdims", 0)];
    if let Some(order) = tie_order {
        let raw = order.iter().flat_map(|&k| (k as i64).to_le_bytes()).collect();
        let dims = vec![order.len() as i64];
        graph.constants.push(Tensor { dims, kind: INT64, name: "order".into(), raw, strings: Vec::new() });
        graph.add("Gather", &[logits, "order"], "ordered", &[("axis", 1)]);
        graph.add("ArgMax", &["ordered"], "place", &first_largest);
        graph.add("Gather", &["order", "place"], "class", &[]);
    } else {
        graph.add("ArgMax", &[logits], "class", &first_largest);
    }
    graph.add("Gather", &["classes", "class"], "label", &[]);
    if probabilities {
        if separate {
            // ln θ(s) = min(s, 0) − ln(1 + e^−|s|), from operators that runtimes also have in double precision.
            graph.constants.extend([numbers("zero", &[], &[T::zero()]), numbers("one", &[], &[T::one()])]);
            graph.add("Abs", &["scores"], "size", &[]);
            graph.add("Neg", &["size"], "exponent", &[]);
            graph.add("Exp", &["exponent"], "tail", &[]);
            graph.add("Add", &["tail", "one"], "total", &[]);
            graph.add("Log", &["total"], "excess", &[]);
            graph.add("Min", &["scores", "zero"], "hinge", &[]);
            logits = graph.add("Sub", &["hinge", "excess"], "logits", &[]);
        }
        graph.add("Softmax", &[logits], "probabilities", &[("axis", 1)]);
        graph.outputs.push(value("probabilities", real, Some(classes.len())));
    }
    let file =
        File { ir_version: 7, producer: "logitron".into(), graph: Some(graph), opsets: vec![Opset { version: 13 }] };
    ensure!(
        i32::try_from(file.encoded_len()).is_ok(),
        TooLarge,
        "the model is larger than the 2 GiB that an ONNX file can hold"
    );
    Ok(file.encode_to_vec())
}

/// A tensor with any number of rows, and perhaps a fixed number of columns.
fn value(name: &str, kind: i32, columns: Option<usize>) -> Value {
    let mut dims = vec![Dimension { size: None, name: Some("rows".into()) }];
    dims.extend(columns.map(|columns| Dimension { size: Some(columns as i64), name: None }));
    Value {
        name: name.into(),
        kind: Some(ValueType { tensor: Some(TensorType { kind, shape: Some(Shape { dims }) }) }),
    }
}

impl Graph {
    fn add<'n>(&mut self, operator: &str, inputs: &[&str], output: &'n str, attributes: &[(&str, i64)]) -> &'n str {
        let attributes = attributes
            .iter()
            .map(|&(name, value)| Attribute { name: name.into(), integer: Some(value), kind: 2 })
            .collect();
        self.nodes.push(Node {
            inputs: inputs.iter().map(|&input| input.into()).collect(),
            output: output.into(),
            operator: operator.into(),
            attributes,
        });
        output
    }
}

/// Declares the few messages and fields of `onnx.proto` that are used, under their numbers there.
macro_rules! messages {
    ($($name:ident { $($field:ident: $type:ty = ($($attribute:tt)+)),+ })+) => {$(
        #[derive(Clone, PartialEq, Message)]
        struct $name {
            $(#[prost($($attribute)+)] $field: $type),+
        }
    )+};
}

messages! {
    File { ir_version: i64 = (int64, tag = "1"), producer: String = (string, tag = "2"), graph: Option<Graph> = (message, optional, tag = "7"),
        opsets: Vec<Opset> = (message, repeated, tag = "8") }
    Opset { version: i64 = (int64, tag = "2") }
    Graph { nodes: Vec<Node> = (message, repeated, tag = "1"), name: String = (string, tag = "2"), constants: Vec<Tensor> = (message, repeated, tag = "5"),
        inputs: Vec<Value> = (message, repeated, tag = "11"), outputs: Vec<Value> = (message, repeated, tag = "12") }
    Node { inputs: Vec<String> = (string, repeated, tag = "1"), output: String = (string, tag = "2"), operator: String = (string, tag = "4"),
        attributes: Vec<Attribute> = (message, repeated, tag = "5") }
    Attribute { name: String = (string, tag = "1"), integer: Option<i64> = (int64, optional, tag = "3"), kind: i32 = (int32, tag = "20") }
    Tensor { dims: Vec<i64> = (int64, repeated, tag = "1"), kind: i32 = (int32, tag = "2"), strings: Vec<String> = (string, repeated, tag = "6"),
        name: String = (string, tag = "8"), raw: Vec<u8> = (bytes = "vec", tag = "9") }
    Value { name: String = (string, tag = "1"), kind: Option<ValueType> = (message, optional, tag = "2") }
    ValueType { tensor: Option<TensorType> = (message, optional, tag = "1") }
    TensorType { kind: i32 = (int32, tag = "1"), shape: Option<Shape> = (message, optional, tag = "2") }
    Shape { dims: Vec<Dimension> = (message, repeated, tag = "1") }
    Dimension { size: Option<i64> = (int64, optional, tag = "1"), name: Option<String> = (string, optional, tag = "2") }
}
