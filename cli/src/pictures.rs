//! The pictures that `--plot` writes into its folder.

use std::collections::BTreeSet;
use std::path::Path;

use logitron::io::Class;
use logitron::{Error, ErrorKind, Evaluation, Picture, Result};

use crate::advice::{with_flags, within};
use crate::{console, files};

/// Of the classes or the variables that each have a picture, more would fill the folder.
pub const MOST_OF_A_KIND: usize = 30;

const CALIBRATION_BINS: usize = 10;

/// Each with its file's stem.
#[derive(Default)]
pub struct Pictures(Vec<(String, Picture)>);

/// Fails before the work starts.
pub fn check_folder(folder: &Path) -> Result<()> {
    if folder.exists() && !folder.is_dir() {
        return Err(within(
            folder.display(),
            Error::new(ErrorKind::Io, "this is a file: give --plot a folder"),
        ));
    }
    Ok(())
}

impl Pictures {
    /// One that the data does not allow is left out, with a note.
    pub fn add(&mut self, name: &str, picture: Result<Picture>) {
        match picture {
            Ok(picture) => self.0.push((stem(name), picture)),
            Err(error) => console::note(format_args!(
                "no picture {}: {}",
                stem(name),
                with_flags(&error)
            )),
        }
    }

    pub fn append(&mut self, mut others: Self) {
        self.0.append(&mut others.0);
    }

    /// Of the event, or without one of each class. Their names start with `prefix`.
    pub fn add_judgement(
        &mut self,
        prefix: &str,
        evaluation: &Evaluation<Class>,
        event: Option<&Class>,
    ) -> Result<()> {
        let classes = event.map_or(evaluation.classes(), std::slice::from_ref);
        if classes.len() > MOST_OF_A_KIND {
            console::note(format_args!(
                "only the first {MOST_OF_A_KIND} classes are drawn: choose any other with --event"
            ));
        }
        for class in classes.iter().take(MOST_OF_A_KIND) {
            let suffix = if event.is_some() {
                String::new()
            } else {
                format!("-{class}")
            };
            let evaluation = evaluation.clone().with_event(class)?;
            self.add(&format!("{prefix}roc{suffix}"), evaluation.roc_plot());
            if evaluation.log_loss().is_ok() {
                self.add(
                    &format!("{prefix}calibration{suffix}"),
                    evaluation.calibration_plot(CALIBRATION_BINS),
                );
            }
        }
        Ok(())
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        if self.0.is_empty() {
            return Err(Error::new(
                ErrorKind::Unsupported,
                "--plot has nothing to draw: add --cv or --inference, or leave it out",
            ));
        }
        std::fs::create_dir_all(folder).map_err(|error| within(folder.display(), error))?;
        // Some file systems do not tell letter cases apart.
        let mut taken = BTreeSet::new();
        let mut names = Vec::new();
        for (place, (stem, picture)) in self.0.iter().enumerate() {
            let name = if taken.insert(stem.to_lowercase()) {
                format!("{stem}.svg")
            } else {
                format!("{stem}.{place}.svg")
            };
            files::uninterrupted(|| picture.save(folder.join(&name)))?;
            names.push(name);
        }
        console::note(format_args!(
            "drawn in {}: {}",
            folder.display(),
            names.join(", ")
        ));
        Ok(())
    }
}

/// A name with a user's text in it, as a file can have it on any system.
fn stem(name: &str) -> String {
    const LETTERS: usize = 50;
    let safe = |letter: char| {
        if letter.is_alphanumeric() || letter == '-' {
            letter
        } else {
            '_'
        }
    };
    name.chars().take(LETTERS).map(safe).collect()
}
