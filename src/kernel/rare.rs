//! Columns that are nearly always zero, which a sample of rows would miss.

use super::design::{Design, by_storage};
use super::parallel;
use super::simd::Scalar;

/// These read the stored values, and ignore the centre.
impl Design<'_> {
    /// The columns that are not zero in fewer than `enough` of some rows, each with that count.
    pub fn rare_columns(&self, rows: &[usize], enough: usize) -> Vec<(usize, usize)> {
        let (mut counts, mut rare): (_, Vec<usize>) =
            (vec![0; self.features()], (0..self.features()).collect());
        for rows in rows.chunks(64) {
            for row in rows.iter().map(|&row| self.stored_row(row)) {
                by_storage!(
                    self,
                    x => rare.iter().for_each(|&j| counts[j] += usize::from(x.get(row, j).wide() != 0.0)),
                    x => x.row(row).0.iter().for_each(|&j| counts[j as usize] += 1),
                );
            }
            rare.retain(|&j| counts[j] < enough);
            if rare.is_empty() {
                break;
            }
        }
        rare.into_iter().map(|j| (j, counts[j])).collect()
    }

    /// For each row, the sum of the amounts of those columns in which it is not zero.
    pub fn tally(&self, amounts: &[(usize, f64)]) -> Vec<f64> {
        let mut sums = vec![0.0; self.rows()];
        let mut by_column = vec![0.0; self.features()];
        for &(j, amount) in amounts {
            by_column[j] = amount;
        }
        parallel::fill(&mut sums, 1, self.parts(1, 0), &|rows, sums| {
            for (row, sum) in rows.map(|row| self.stored_row(row)).zip(sums) {
                *sum = by_storage!(
                    self,
                    x => amounts.iter().filter(|(j, _)| x.get(row, *j).wide() != 0.0).map(|(_, amount)| amount).sum(),
                    x => x.row(row).0.iter().map(|&j| by_column[j as usize]).sum(),
                );
            }
        });
        sums
    }
}
