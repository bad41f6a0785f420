//! Natural cubic splines, in the basis of R's `ns`: B-splines, less the two combinations that bend at the ends.

use super::quantiles::quantile;

/// The coefficients of `1`, `u`, `u²` and `u³`.
pub(super) type Cubic = [f64; 4];

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Spline {
    /// Rising, with both ends. An inner one may be there up to three times.
    pub knots: Vec<f64>,
    /// For each stretch, from the line below the first knot to that above the last, each column's cubic in
    /// `u = (x − start)/range`. Stretch `n` has `n` knots at or below it.
    pub pieces: Vec<Vec<Cubic>>,
}

impl Spline {
    /// `None` if there are too few distinct values for a line, or for a curve if that is asked for. Ties can leave fewer than `df` columns.
    pub fn fit(sorted: &[f64], df: usize) -> Option<Self> {
        let (least, most) = (sorted[0], sorted[sorted.len() - 1]);
        let inner = Vec::from_iter((1..df).map(|part| quantile(sorted, part, df)));
        let inside = Vec::from_iter(
            inner
                .iter()
                .copied()
                .filter(|&knot| least < knot && knot < most),
        );
        if inside.is_empty() && df > 1 {
            // So many rows are at the ends that all the quantiles are. The rows between the ends have their own.
            let between = &sorted[sorted.partition_point(|&value| value <= least)..];
            let between = &between[..between.partition_point(|&value| value < most)];
            between.first()?;
            let mut inner = Vec::from_iter((1..df).map(|part| quantile(between, part, df)));
            inner.dedup();
            return Self::new([&[least], &inner[..], &[most]].concat());
        }
        // As in R, a knot on an end moves an eighth of the way to the next.
        let moved = |knot: f64| match (inside.first(), inside.last()) {
            (Some(next), _) if knot == least => Some(least + (next - least) / 8.0),
            (_, Some(next)) if knot == most => Some(most - (most - next) / 8.0),
            (first, _) => first.map(|_| knot),
        };
        let inner = Vec::from_iter(
            inner
                .into_iter()
                .filter_map(moved)
                .filter(|&knot| least < knot && knot < most),
        );
        let inner = inner
            .chunk_by(|a, b| a == b)
            .flat_map(|equal| equal.iter().take(3).copied());
        Self::new([least].into_iter().chain(inner).chain([most]).collect())
    }

    /// `None` if the knots are not as they should be.
    pub fn new(knots: Vec<f64>) -> Option<Self> {
        let (count, least, most) = (knots.len(), *knots.first()?, *knots.last()?);
        let are_sound =
            count >= 2 && knots.is_sorted() && least < knots[1] && knots[count - 2] < most;
        (are_sound && (most - least).is_finite()).then_some(())?;
        let scaled = Vec::from_iter(knots.iter().map(|knot| (knot - least) / (most - least)));
        let padded = [&[0.0; 3], &scaled[..], &[1.0; 3]].concat();
        let mut pieces = Vec::from_iter((0..count - 1).map(|stretch| b_splines(&padded, stretch)));
        let length = 1.0 - scaled[count - 2];
        let at_end = |&[a, b, c, d]: &Cubic| {
            [
                a + length * (b + length * (c + length * d)),
                b + length * (2.0 * c + 3.0 * length * d),
                c + 3.0 * length * d,
                0.0,
            ]
        };
        pieces.push(pieces[count - 2].iter().map(at_end).collect());
        pieces.insert(0, pieces[0].clone());
        let mut bends =
            [0, count].map(|end| Vec::from_iter(pieces[end].iter().map(|cubic| cubic[2])));
        // Only the last three bend at the upper end. Rounding in the others would decide a reflection's sign.
        bends[1]
            .iter_mut()
            .rev()
            .skip(3)
            .for_each(|bend| *bend = 0.0);
        let reflections = householder(bends);
        for (stretch, piece) in pieces.iter_mut().enumerate() {
            for power in 0..4 {
                let is_kept = power < 2 || (1..count).contains(&stretch);
                let mut row = Vec::from_iter(
                    piece
                        .iter()
                        .map(|cubic| if is_kept { cubic[power] } else { 0.0 }),
                );
                reflections
                    .iter()
                    .enumerate()
                    .for_each(|(first, v)| reflect(v, &mut row[first..]));
                piece
                    .iter_mut()
                    .zip(row)
                    .for_each(|(cubic, value)| cubic[power] = value);
            }
            piece.drain(..2);
        }
        pieces
            .iter()
            .flatten()
            .flatten()
            .all(|value| value.is_finite())
            .then_some(Self { knots, pieces })
    }

    /// `None` unless the knots rise, and each stretch has as many finite cubics.
    pub(super) fn of_pieces(knots: Vec<f64>, pieces: Vec<Vec<Cubic>>) -> Option<Self> {
        let width = pieces.first()?.len();
        let has_shape = knots.len() > 1
            && pieces.len() == knots.len() + 1
            && pieces.iter().all(|piece| piece.len() == width);
        let is_sound = has_shape
            && knots.is_sorted_by(|a, b| a < b)
            && pieces
                .iter()
                .flatten()
                .flatten()
                .all(|value| value.is_finite());
        is_sound
            .then_some(Self { knots, pieces })
            .filter(|spline| spline.range().is_finite())
    }

    pub fn width(&self) -> usize {
        self.pieces[0].len()
    }

    pub fn range(&self) -> f64 {
        self.knots[self.knots.len() - 1] - self.knots[0]
    }

    #[inline]
    pub fn values(&self, x: f64) -> impl Iterator<Item = f64> {
        let stretch = self.knots.partition_point(|&knot| knot <= x);
        let u = (x - self.knots[stretch.saturating_sub(1)]) / self.range();
        self.pieces[stretch]
            .iter()
            .map(move |[a, b, c, d]| a + u * (b + u * (c + u * d)))
    }
}

/// All B-splines but the first, on the stretch that starts at `knots[stretch + 3]`, by the recursion of Cox and de Boor.
pub(super) fn b_splines(knots: &[f64], stretch: usize) -> Vec<Cubic> {
    let (start, mut splines) = (knots[stretch + 3], vec![[0.0; 4]; knots.len()]);
    splines[stretch + 3][0] = 1.0;
    // A cubic times the line that is 0 at one knot and 1 at another.
    let ramp = |[a, b, c, d]: Cubic, zero: f64, one: f64| {
        let (slope, offset) = (
            if one == zero {
                0.0
            } else {
                (one - zero).recip()
            },
            start - zero,
        );
        [offset * a, offset * b + a, offset * c + b, offset * d + c].map(|value| slope * value)
    };
    for degree in 1..4 {
        for i in stretch + 3 - degree..=stretch + 3 {
            let rising = ramp(splines[i], knots[i], knots[i + degree]);
            let falling = ramp(splines[i + 1], knots[i + degree + 1], knots[i + 1]);
            splines[i] = std::array::from_fn(|power| rising[power] + falling[power]);
        }
    }
    splines[1..knots.len() - 4].to_vec()
}

/// The vectors of the QR decomposition of two columns, with LINPACK's signs.
fn householder([first, mut second]: [Vec<f64>; 2]) -> [Vec<f64>; 2] {
    let vector = |column: &[f64]| {
        let norm = column.iter().map(|x| x * x).sum::<f64>().sqrt()
            * if column[0] < 0.0 { -1.0 } else { 1.0 };
        Vec::from_iter(
            column
                .iter()
                .enumerate()
                .map(|(i, x)| x / norm + f64::from(i == 0)),
        )
    };
    let first = vector(&first);
    reflect(&first, &mut second);
    [first, vector(&second[1..])]
}

fn reflect(v: &[f64], x: &mut [f64]) {
    let factor = v.iter().zip(&*x).map(|(v, x)| v * x).sum::<f64>() / v[0];
    x.iter_mut().zip(v).for_each(|(x, v)| *x -= factor * v);
}
