//! Writing files. One appears whole or not at all, and replaces only an earlier output of its own kind.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};

use logitron::{Error, ErrorKind, Result};
use same_file::Handle;
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::advice::{refuse_if, within};
use crate::console;
use crate::input::has_ending;

/// A file's kind shows in so many of its first bytes, even behind a header of many classes.
const HEAD: u64 = 1 << 20;

/// Endings that would make other programs misread the file.
const OTHER_FORMS: [&str; 8] = ["gz", "zip", "zst", "parquet", "pq", "tsv", "xls", "xlsx"];

/// Where a subcommand's result goes.
pub struct Output(Option<PathBuf>);

impl Output {
    /// Without a `path`, it is standard output. `is_own` tells an earlier output by its first bytes.
    pub fn new(
        path: Option<&Path>,
        inputs: &[&Path],
        is_own: impl Fn(&[u8]) -> bool,
    ) -> Result<Self> {
        let path = path.filter(|&path| path != Path::new("-"));
        match path {
            Some(path) => {
                refuse_if(
                    OTHER_FORMS.iter().any(|ending| has_ending(path, ending)),
                    format_args!(
                        "{} names a form that is not written: end its name in another way, such as .csv",
                        path.display()
                    ),
                )?;
                check_target(path, inputs, is_own)?;
            }
            None => check_standard_output(inputs)?,
        }
        Ok(Self(path.map(Path::to_owned)))
    }

    pub fn is_terminal(&self) -> bool {
        self.0.is_none() && io::IsTerminal::is_terminal(&io::stdout())
    }

    pub fn write(&self, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        let Some(path) = &self.0 else {
            return console::print(write);
        };
        let blame = |error: io::Error| within(path.display(), error);
        // A link stays a link.
        let target = path.canonicalize().unwrap_or_else(|_| path.clone());
        // A file without a name leaves nothing behind, however the process ends.
        let mut draft = BufWriter::new(tempfile::tempfile_in(folder_of(&target)).map_err(blame)?);
        write(&mut draft)?;
        let draft = draft.into_inner().map_err(|error| blame(error.into()))?;
        uninterrupted(|| publish(draft, &target)).map_err(blame)
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

fn publish(mut draft: File, target: &Path) -> io::Result<()> {
    // A plain new file gets the user's usual permissions, where a temporary one would be private.
    let mut named =
        tempfile::Builder::new().make_in(folder_of(target), |path| File::create_new(path))?;
    if let Ok(old) = target.metadata() {
        named.as_file().set_permissions(old.permissions())?;
    }
    draft.rewind()?;
    io::copy(&mut draft, named.as_file_mut())?;
    named.as_file().sync_all()?;
    named.persist(target)?;
    Ok(())
}

/// Fails before the work starts, where its result could not be written or would cost the user a file.
pub fn check_target(path: &Path, inputs: &[&Path], is_own: impl Fn(&[u8]) -> bool) -> Result<()> {
    let refusal = |cause: &str| Err(within(path.display(), Error::new(ErrorKind::Io, cause)));
    let Ok(old) = path.metadata() else {
        return if folder_of(path).is_dir() {
            Ok(())
        } else {
            refusal("its folder does not exist: make that first")
        };
    };
    if !old.is_file() {
        return refusal("this is a folder or a device: give the name of a file");
    }
    if is_among(&Handle::from_path(path), inputs) {
        return refusal("this file is also read, and would be lost: give another name");
    }
    let head = head_of(path)?;
    if head.is_empty() || is_own(&head) {
        Ok(())
    } else {
        refusal(
            "this file is no earlier output of this kind, and would be lost: give another name, or remove it first",
        )
    }
}

pub fn head_of(path: &Path) -> Result<Vec<u8>> {
    let mut head = Vec::new();
    let read = File::open(path).and_then(|file| file.take(HEAD).read_to_end(&mut head));
    read.map(|_| head)
        .map_err(|error| within(path.display(), error))
}

/// Appending to a file that is being read would never end.
fn check_standard_output(inputs: &[&Path]) -> Result<()> {
    let output = Handle::stdout();
    let is_file = output.as_ref().is_ok_and(|output| {
        output
            .as_file()
            .metadata()
            .is_ok_and(|facts| facts.is_file())
    });
    refuse_if(
        is_file && is_among(&output, inputs),
        "the output goes to a file that is also read: send it to another",
    )
}

fn is_among(file: &io::Result<Handle>, inputs: &[&Path]) -> bool {
    let handle = |&input: &&Path| match input {
        _ if input == Path::new("-") => Handle::stdin().ok(),
        // To open a named pipe would take its data.
        _ if input.is_file() => Handle::from_path(input).ok(),
        _ => None,
    };
    file.as_ref()
        .is_ok_and(|file| inputs.iter().filter_map(handle).any(|input| input == *file))
}

struct Interrupts {
    are_allowed: Arc<AtomicBool>,
    /// The last that came, or 0.
    signal: Arc<AtomicUsize>,
}

static INTERRUPTS: LazyLock<Interrupts> = LazyLock::new(|| {
    let interrupts = Interrupts {
        are_allowed: Arc::new(true.into()),
        signal: Arc::default(),
    };
    for signal in [SIGINT, SIGTERM] {
        // Where the system refuses, a signal acts as it always does.
        _ = signal_hook::flag::register_conditional_default(signal, interrupts.are_allowed.clone());
        _ = signal_hook::flag::register_usize(signal, interrupts.signal.clone(), signal as usize);
    }
    interrupts
});

/// Makes Ctrl-C wait for a short job, so that no half-written file is left.
pub fn uninterrupted<R>(job: impl FnOnce() -> R) -> R {
    INTERRUPTS.are_allowed.store(false, SeqCst);
    let result = job();
    INTERRUPTS.are_allowed.store(true, SeqCst);
    if let signal @ 1.. = INTERRUPTS.signal.swap(0, SeqCst) {
        _ = signal_hook::low_level::emulate_default_handler(signal as i32);
    }
    result
}
