//! A folder with a few small tables, in which the command runs.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::Value;

/// A dose is given to 40 rows and withheld from 40. The odds of a cure are 3 with it and 1/3 without.
pub const TRIAL: &str = "dose,n,cured\n0,30,no\n0,10,yes\n1,10,no\n1,30,yes\n";
pub const IRIS: &str = include_str!("../../../examples/data/iris.csv");

pub struct Folder(tempfile::TempDir);

#[derive(Debug)]
pub struct Ending {
    pub status: i32,
    pub out: String,
    pub notes: String,
}

impl Folder {
    pub fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("trial.csv", TRIAL);
        folder.write("iris.csv", IRIS);
        folder.write("small.txt", "1 1:1\n-1 2:1\n1 1:2\n-1 2:2\n");
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap()).into()
    }

    /// Those of the files in one of its folders, in order.
    pub fn names(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).into_iter().flatten();
        let mut names =
            Vec::from_iter(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()));
        names.sort();
        names
    }

    /// The words of `line` are its arguments, and all three streams are pipes.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_logitron"));
        command.args(line.split_whitespace()).current_dir(&self.0);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn piped(&self, line: &str, input: &str) -> Ending {
        let mut child = self.command(line).spawn().unwrap();
        let mut pipe = child.stdin.take().unwrap();
        let output = std::thread::scope(|scope| {
            // A command that fails need not read it all.
            scope.spawn(move || _ = pipe.write_all(input.as_bytes()));
            child.wait_with_output().unwrap()
        });
        let [out, notes] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into());
        let ending = Ending {
            status: output.status.code().unwrap(),
            out,
            notes,
        };
        assert!((0..=2).contains(&ending.status), "{line}: {ending:?}");
        ending
    }

    pub fn run(&self, line: &str) -> Ending {
        self.piped(line, "")
    }

    #[track_caller]
    pub fn printed(&self, line: &str) -> String {
        let ending = self.run(line);
        assert_eq!(ending.status, 0, "{line}: {}", ending.notes);
        ending.out
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.printed(&format!("{line} --json"))).unwrap()
    }

    /// The message of a call that has to fail.
    #[track_caller]
    pub fn refusal(&self, line: &str) -> String {
        let ending = self.run(line);
        assert_ne!(ending.status, 0, "{line}: {}", ending.out);
        ending.notes
    }

    /// What `fit --json` prints, or its error.
    pub fn fit(&self, flags: &str) -> Result<Value, String> {
        match self.run(&format!("fit --json {flags}")) {
            Ending { status: 0, out, .. } => Ok(serde_json::from_str(&out).unwrap()),
            failure => Err(failure.notes),
        }
    }

    #[track_caller]
    pub fn coefficients(&self, flags: &str) -> Value {
        self.json(&format!("fit {flags}"))["fits"][0]["coefficients"].take()
    }
}

#[track_caller]
pub fn assert_near(value: &Value, expected: f64, tolerance: f64) {
    assert!(
        (value.as_f64().unwrap() - expected).abs() < tolerance,
        "{value} is not {expected}"
    );
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}
