//! What `.ci/run` runs on each platform that has files. `tests/wasm` does the same where there are none.

mod exchange;

use std::path::Path;

use exchange::Saved;

#[test]
#[ignore = "needs LOGITRON_MODELS, a folder that the runs on all platforms share"]
fn models_from_every_platform_predict_alike() {
    let (folder, own) = (std::env::var("LOGITRON_MODELS").unwrap(), Saved::fit());
    logitron::save(Path::new(&folder).join(std::env::consts::ARCH), &own).unwrap();
    for file in std::fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        println!("{}", file.display());
        own.check(&std::fs::read_to_string(file).unwrap());
    }
}
