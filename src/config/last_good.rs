//! A copy of the last files that loaded, kept in the state folder so that a restart survives a bad edit.

use std::fs;
use std::path::PathBuf;

use anyhow::Context;

use super::{Config, Inputs, Loader};
use crate::diagnostic::Source;
use crate::state_file::create_folder;

impl Loader {
    /// Copies `inputs` into the state folder, if there is one.
    pub fn keep(&self, inputs: &Inputs) -> anyhow::Result<()> {
        let Some(kept) = self.kept() else { return Ok(()) };
        let draft = kept.with_extension("new");
        let mut copies = Inputs::under(&draft);
        let copy = |copies: &Inputs| {
            let _ = fs::remove_dir_all(&draft);
            // Private keys and tokens are among the inputs.
            create_folder(&copies.relocate(self.base()))?;
            for path in inputs.paths() {
                let copy = copies.relocate(path);
                if path.is_dir() {
                    create_folder(&copy)?;
                } else if let (true, Some(folder)) = (path.is_file(), copy.parent()) {
                    create_folder(folder)?;
                    fs::copy(path, &copy)?;
                }
            }
            std::io::Result::Ok(())
        };
        copy(&copies).with_context(|| format!("cannot write to {}", draft.display()))?;
        // The files may have changed again since they were loaded.
        self.load_from(&mut copies)?;
        let _ = fs::remove_dir_all(&kept);
        fs::rename(&draft, &kept).with_context(|| format!("cannot replace {}", kept.display()))
    }

    /// The configuration that was last kept.
    pub fn load_kept(&self) -> Option<Config> {
        self.load_from(&mut Inputs::under(&self.kept()?)).ok()
    }

    fn kept(&self) -> Option<PathBuf> {
        // Read apart from the rest of the file, which is needed most when the rest is wrong.
        let in_file = || {
            let source = Source::read(self.flags.config.as_ref()?).ok()?;
            let (table, _faults) = toml::de::DeTable::parse_recoverable(&source.text);
            Some(self.base().join(table.get_ref().get("state_dir")?.get_ref().as_str()?))
        };
        Some(self.flags.state_dir.clone().or_else(in_file)?.join("last-good"))
    }
}
