//! Fits the Wisconsin breast-cancer data, and judges the model on rows that it has not seen.
//!
//! The data is by W. Wolberg, W. N. Street and O. Mangasarian. For your own files, see the `logitron` command.

use logitron::io::TableReader;
use logitron::{Folds, LogisticRegression};

const TUMOURS: &[u8] = include_bytes!("data/wdbc.csv");

fn main() -> logitron::Result<()> {
    let table = TableReader::new().read(TUMOURS)?;
    let data = table.dataset()?.event("malignant");
    let [train, test] = Folds::hold_out(0.25).split_once(&data)?;

    // The classes can be separated, so the fit needs a penalty. Cross-validation chooses it.
    let model = LogisticRegression::new().fit_tuned_with(&train)?;
    println!("{}\n", model.report());
    println!("{}", model.evaluate(&test)?);

    let risks = model.probability_of(&test, "malignant")?;
    for (risk, truth) in risks.iter().zip(test.labels()).step_by(30) {
        println!("a {truth} tumour gets a risk of {risk:.3}");
    }
    Ok(())
}
