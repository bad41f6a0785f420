//! The grammar of random effects, as lme4 has it, and of a curve's `by`.

use super::syntax::{Node, NodeKind, Operator, Source};
use crate::outcomes::Result;

/// `(slopes | groups)`
pub(super) struct Bar<'n> {
    pub slopes: &'n Node,
    pub groups: &'n Node,
    /// With `||`, its slopes are uncorrelated.
    pub is_double: bool,
}

impl<'n> Bar<'n> {
    pub fn of(source: Source<'_>, node: &'n Node) -> Option<Self> {
        let NodeKind::Brackets(inner) = &node.kind else {
            return None;
        };
        let NodeKind::Chain(slopes, rest) = &inner.kind else {
            return None;
        };
        let [(Operator::Or, groups)] = &rest[..] else {
            return None;
        };
        Some(Self {
            slopes,
            groups,
            is_double: source.0[slopes.span.end..groups.span.start].contains("||"),
        })
    }
}

/// The columns of each grouping that a node stands for: `a/b` is `a`, and then `a:b`.
pub(super) fn groupings<'n>(source: Source<'_>, node: &'n Node) -> Result<Vec<Vec<&'n Node>>> {
    let wrong = || {
        source.mistake(&node.span, format_args!("groups are a column, as in `(1 | g)`, or some that are nested or crossed, as in `(1 | a/b)` or `(1 | a:b)`"))
    };
    match &node.kind {
        NodeKind::Name(_) => Ok(vec![vec![node]]),
        NodeKind::Brackets(inner) => groupings(source, inner),
        NodeKind::Call(function, arguments) if function == "factor" && arguments.len() == 1 => {
            groupings(source, &arguments[0].1)
        }
        NodeKind::Chain(first, rest) => {
            let mut all = groupings(source, first)?;
            for (operator, right) in rest {
                let finest = all.last().cloned().unwrap_or_default();
                match (operator, all.len()) {
                    (Operator::Over, _) => {}
                    (Operator::Colon, 1) => all.clear(),
                    _ => return Err(wrong()),
                }
                all.extend(
                    groupings(source, right)?
                        .into_iter()
                        .map(|inner| [finest.clone(), inner].concat()),
                );
            }
            Ok(all)
        }
        _ => Err(wrong()),
    }
}

/// A curve without its `by`, and that argument, if it has one. It may stand within `rising` or `falling`.
pub(super) fn split_by(node: &Node) -> Option<(Node, Node)> {
    let NodeKind::Call(function, arguments) = &node.kind else {
        return None;
    };
    let mut arguments = arguments.clone();
    let by = match function.as_str() {
        "s" => {
            arguments
                .remove(
                    arguments
                        .iter()
                        .position(|(name, _)| name.as_deref() == Some("by"))?,
                )
                .1
        }
        "rising" | "falling" => {
            let (curve, by) = split_by(&arguments.first()?.1)?;
            arguments[0].1 = curve;
            by
        }
        _ => return None,
    };
    Some((
        Node {
            kind: NodeKind::Call(function.clone(), arguments),
            span: node.span.clone(),
        },
        by,
    ))
}
