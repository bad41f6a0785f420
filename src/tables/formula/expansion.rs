//! Writing out a formula's right side as terms, by the rules of Wilkinson and Rogers (1973) as R has them.

use hashbrown::{HashMap, HashSet};

use super::call::Call;
use super::plan::Atom;
use super::random::{Bar, groupings, split_by};
use super::reader::{Resolve, read_atom};
use super::syntax::{Node, NodeKind, Operator, Source, spelled};
use crate::kernel::sort_by_key;
use crate::outcomes::{Error, Result, fail, limits};

/// Products that repeat a term do not count towards the limit, so this bounds the work: a fraction of a second.
const MOST_STEPS: usize = 30 * limits::TERMS;

pub(super) const CORRELATED: &str = "random slopes that are correlated with each other or with the intercept are not offered: write `||` for uncorrelated ones, as in `(1 + x || g)`";

/// The rising numbers of the atoms that it multiplies.
pub(super) type Term = Vec<usize>;

/// Distinct terms, in the order in which they came.
#[derive(Clone, Default)]
struct Terms {
    list: Vec<Term>,
    known: HashSet<Term>,
}

pub(super) struct Expansion<'a, 'r> {
    source: Source<'a>,
    resolve: Resolve<'r>,
    /// The names that `.` stands for.
    dot: &'a [&'a str],
    /// In the order of their first mention.
    pub atoms: Vec<Atom>,
    /// The atoms that are slopes before a single bar, which lme4 would correlate if they had several columns.
    pub lone_slopes: Vec<usize>,
    numbers: HashMap<String, usize>,
    pub intercept: bool,
    /// Whether the terms at hand are being taken away.
    is_removing: bool,
    steps: usize,
}

impl<'a, 'r> Expansion<'a, 'r> {
    pub fn new(source: Source<'a>, resolve: Resolve<'r>, dot: &'a [&'a str]) -> Self {
        let (atoms, numbers) = Default::default();
        Self {
            source,
            resolve,
            dot,
            atoms,
            numbers,
            intercept: true,
            lone_slopes: Vec::new(),
            is_removing: false,
            steps: 0,
        }
    }

    /// Main effects come first, then pairs, and so on. An offset is a term of its own.
    pub fn terms(&mut self, node: &Node) -> Result<Vec<Term>> {
        let mut terms = self.expand(node)?.list;
        sort_by_key(&mut terms, Vec::len);
        let is_offset = |&atom: &usize| matches!(self.atoms[atom].call, Call::Offset(_));
        match terms
            .iter()
            .any(|term| term.len() > 1 && term.iter().any(is_offset))
        {
            true => Err(self.source.mistake(
                &node.span,
                format_args!("an offset is only ever added, and is in no interaction"),
            )),
            false => Ok(terms),
        }
    }

    fn expand(&mut self, node: &Node) -> Result<Terms> {
        let mut terms = Terms::default();
        if let Some(bar) = Bar::of(self.source, node) {
            return self.random(&bar, node);
        }
        if let Some((curve, by)) = split_by(node) {
            // Each curve is centred, so its level needs a coefficient of its own.
            let (mut terms, curve) = (self.expand(&by)?, self.expand(&curve)?);
            if terms.list.is_empty() {
                return Err(self.arithmetic(&by));
            }
            let levels = terms.list.clone();
            return self
                .cross(&mut terms, &curve.list, &levels, node)
                .map(|()| terms);
        }
        match &node.kind {
            NodeKind::Number(one @ (0.0 | 1.0)) => {
                self.intercept = (*one == 1.0) != self.is_removing
            }
            NodeKind::Number(_) | NodeKind::Not(_) => return Err(self.arithmetic(node)),
            NodeKind::Brackets(inner) => return self.expand(inner),
            NodeKind::Negative(inner) => _ = self.removed(inner)?,
            NodeKind::Dot => {
                for name in self.dot {
                    let (variable, _) = (self.resolve)(name)
                        .map_err(|error| self.source.locate(&node.span, error))?;
                    let atom = self.atom(Atom {
                        is_bare: true,
                        ..Atom::plain(Call::Column(variable), spelled(name))
                    });
                    self.add(&mut terms, vec![atom], node)?;
                }
            }
            NodeKind::Chain(first, rest) => {
                terms = self.expand(first)?;
                for (operator, right) in rest {
                    terms = self.combine(terms, *operator, right)?;
                }
            }
            _ => {
                let atom = read_atom(self.source, node, self.resolve)?;
                let atom = self.atom(atom);
                self.add(&mut terms, vec![atom], node)?;
            }
        }
        Ok(terms)
    }

    fn arithmetic(&self, node: &Node) -> Error {
        self.source.mistake(
            &node.span,
            format_args!("this is arithmetic, which belongs inside `I(...)`"),
        )
    }

    fn atom(&mut self, atom: Atom) -> usize {
        *self.numbers.entry(atom.text.clone()).or_insert_with(|| {
            self.atoms.push(atom);
            self.atoms.len() - 1
        })
    }

    /// Each grouping by itself unless there is a `0 +`, and times each slope.
    fn random(&mut self, bar: &Bar<'_>, node: &Node) -> Result<Terms> {
        let outer = (
            std::mem::replace(&mut self.intercept, true),
            std::mem::take(&mut self.is_removing),
        );
        let mut slopes = self.expand(bar.slopes)?.list;
        if self.intercept {
            slopes.insert(0, Vec::new());
        }
        (self.intercept, self.is_removing) = outer;
        if slopes.is_empty() {
            return Err(self.source.mistake(
                &bar.slopes.span,
                format_args!(
                    "this leaves nothing to vary between the groups: write `1` for their intercepts"
                ),
            ));
        }
        if !bar.is_double && slopes.len() > 1 {
            return Err(self
                .source
                .mistake(&node.span, format_args!("{CORRELATED}")));
        }
        self.lone_slopes
            .extend(slopes.iter().flatten().filter(|_| !bar.is_double));

        let mut terms = Terms::default();
        for columns in groupings(self.source, bar.groups)? {
            let mut names = Vec::new();
            for column in columns {
                names.push(read_atom(self.source, column, self.resolve)?.text);
            }
            let text = format!("(1 | {})", names.join(":"));
            let group = read_atom(Source(&text), &Source(&text).parse()?, self.resolve)?;
            let group = [vec![self.atom(group)]];
            self.cross(&mut terms, &slopes, &group, node)?;
        }
        Ok(terms)
    }

    fn removed(&mut self, node: &Node) -> Result<Terms> {
        self.is_removing ^= true;
        self.expand(node).inspect(|_| self.is_removing ^= true)
    }

    fn combine(&mut self, mut left: Terms, operator: Operator, node: &Node) -> Result<Terms> {
        let all = |terms: &Terms| [product(&terms.list.concat(), &[])];
        let right = match operator {
            Operator::Power => return self.power(left, node),
            Operator::Or => {
                let message = format_args!(
                    "a random effect stands in brackets, as in `(1 | g)`, and a condition inside `I(...)`"
                );
                return Err(self.source.mistake(&node.span, message));
            }
            Operator::Minus => self.removed(node)?,
            _ => self.expand(node)?,
        };
        // R would drop a product with a constant without a word.
        if !matches!(operator, Operator::Plus | Operator::Minus)
            && (left.list.is_empty() || right.list.is_empty())
        {
            return Err(self.arithmetic(node));
        }
        let (mut result, one) = (Terms::default(), [Vec::new()]);
        match operator {
            Operator::Plus => {
                return self
                    .cross(&mut left, &one, &right.list, node)
                    .map(|()| left);
            }
            Operator::Minus => {
                self.spend(left.list.len() / 16 + right.list.len(), node)?;
                right
                    .list
                    .iter()
                    .for_each(|term| _ = left.known.remove(term));
                left.list.retain(|term| !right.known.contains(term));
                return Ok(left);
            }
            Operator::Colon => self.cross(&mut result, &left.list, &right.list, node)?,
            Operator::Within => self.cross(&mut result, &left.list, &all(&right), node)?,
            Operator::Over => {
                self.cross(&mut result, &one, &left.list, node)?;
                self.cross(&mut result, &all(&left), &right.list, node)?;
            }
            Operator::Times => {
                for (first, second) in [
                    (&one[..], &left.list),
                    (&one[..], &right.list),
                    (&left.list[..], &right.list),
                ] {
                    self.cross(&mut result, first, second, node)?;
                }
            }
            _ => return Err(self.arithmetic(node)),
        }
        Ok(result)
    }

    /// All products of up to some number of the terms.
    fn power(&mut self, base: Terms, exponent: &Node) -> Result<Terms> {
        let NodeKind::Number(count @ 1.0..) = exponent.kind else {
            return Err(self.arithmetic(exponent));
        };
        if count.fract() != 0.0 || base.list.len() == 1 {
            let message = format_args!(
                "here `^` crosses terms, and one term stays itself. A power belongs inside `I(...)`"
            );
            return Err(self.source.mistake(&exponent.span, message));
        }
        let (mut result, mut known) = (base.clone(), 0);
        for _ in 1..count as usize {
            let newest = result.list[std::mem::replace(&mut known, result.list.len())..].to_vec();
            if newest.is_empty() {
                break;
            }
            self.cross(&mut result, &newest, &base.list, exponent)?;
        }
        Ok(result)
    }

    fn cross(
        &mut self,
        into: &mut Terms,
        first: &[Term],
        second: &[Term],
        node: &Node,
    ) -> Result<()> {
        first.iter().try_for_each(|a| {
            second
                .iter()
                .try_for_each(|b| self.add(into, product(a, b), node))
        })
    }

    fn add(&mut self, into: &mut Terms, term: Term, node: &Node) -> Result<()> {
        self.spend(1 + term.len() / 8, node)?;
        if !term.is_empty() && !into.known.contains(&term) {
            into.known.insert(term.clone());
            into.list.push(term);
        }
        self.spend(
            if into.list.len() > limits::TERMS {
                MOST_STEPS
            } else {
                0
            },
            node,
        )
    }

    fn spend(&mut self, steps: usize, node: &Node) -> Result<()> {
        self.steps += steps;
        if self.steps < MOST_STEPS {
            return Ok(());
        }
        let error = fail!(
            TooLarge,
            "this makes more than {} terms, the limit: cross fewer of them",
            limits::TERMS
        );
        Err(self.source.locate(&node.span, error))
    }
}

fn product(a: &[usize], b: &[usize]) -> Term {
    let mut both = [a, b].concat();
    both.sort_unstable();
    both.dedup();
    both
}

/// For each atom of each term, whether it is a factor that leaves out its base level.
///
/// It does where an earlier term spans all that is left without it. With no intercept, the first factor does not.
pub(super) fn contrasts(terms: &[Term], is_factor: &[bool], intercept: bool) -> Vec<Vec<bool>> {
    let (mut users, mut known, mut all) = (
        vec![Vec::new(); is_factor.len()],
        HashSet::new(),
        Vec::<Vec<bool>>::new(),
    );
    for term in terms {
        let is_spanned = |atom: &usize| {
            let rest = Vec::from_iter(term.iter().copied().filter(|other| other != atom));
            let holds_rest =
                |earlier: &&Term| rest.iter().all(|atom| earlier.binary_search(atom).is_ok());
            let rarest = rest
                .iter()
                .map(|&atom| &users[atom])
                .min_by_key(|users: &&Vec<&Term>| users.len());
            known.contains(&rest) || rarest.is_none_or(|users| users.iter().any(holds_rest))
        };
        all.push(
            term.iter()
                .map(|atom| is_factor[*atom] && is_spanned(atom))
                .collect(),
        );
        term.iter().for_each(|&atom| users[atom].push(term));
        known.insert(term.clone());
    }
    let mut atoms = terms.iter().flatten().zip(all.iter_mut().flatten());
    if !intercept && let Some((_, has_base)) = atoms.find(|(atom, _)| is_factor[**atom]) {
        *has_base = false;
    }
    all
}
