//! Firth's fit where its likelihood is lopsided, or has several peaks.

use logitron::io::TableReader;
use logitron::{Dataset, LogisticRegression};

use crate::common::{local, shared};

/// A point near three times the estimate shows that 1.7718 cannot be rejected.
#[test]
fn a_profile_interval_takes_in_a_second_peak() {
    let table = TableReader::new().read_path(local("tests/data/firth.csv")).unwrap();
    let fit = LogisticRegression::new().firth().infer(&table.dataset().unwrap()).unwrap();
    let [_, high] = fit.profile_interval(2).unwrap();
    assert!((1.7717..2.5).contains(&high), "{high}");
}
