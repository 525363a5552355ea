//! Finds the plugins' files in local folders. Every function here blocks.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use lazaret_core::text::is_label_value;
use lazaret_oci::Keys;
use lazaret_state::file;

use super::signed::Verifier;
use super::{Artifact, Origins, PluginFiles, SettingsFile, WasmFile, unreadable};
use crate::error::one_line;
use crate::settings::{MAX_SETTINGS_BYTES, Settings};

/// Every plugin's status goes into the node's NodeInspection, whose size is limited.
const MAX_PLUGINS: usize = 128;
/// Some file systems keep times in whole seconds, so a file this new may change again unnoticed.
const TIMESTAMP_RESOLUTION: Duration = Duration::from_secs(2);

const EXTENSIONS: [&str; 3] = ["wasm", "yaml", "yml"];

/// Device, inode, size and time of change: while they stay the same, so does the content.
type Stamp = (u64, u64, u64, i64, i64);

/// The plugins that exist already.
#[derive(Default)]
pub(crate) struct Loaded {
    /// They keep their places within the limit, even while their files are missing.
    pub names: BTreeSet<String>,
    /// Their settings files alone are plugins, whatever those hold for now.
    pub from_images: BTreeSet<String>,
}

/// A folder or file that the operator named.
struct Place {
    path: PathBuf,
    must_be_signed: bool,
    /// The paths last seen there, if it was ever listed.
    listing: Option<Vec<PathBuf>>,
}

/// One plugin's files, each with the place that has it.
#[derive(Default)]
struct Paths<'a> {
    wasm: Option<(&'a PathBuf, &'a Place)>,
    settings: Option<(&'a PathBuf, &'a Place)>,
}

pub(super) struct Scanner {
    places: Vec<Place>,
    key_files: Vec<PathBuf>,
    hashed: Memo<WasmFile>,
    settings: Memo<SettingsFile>,
    names_image: Memo<bool>,
    verifier: Verifier,
    warnings: BTreeSet<String>,
}

impl Scanner {
    /// The folders of signed plugins come last, so that nothing unsigned can take the place of what is signed.
    pub fn new(dirs: &[PathBuf], origins: &Origins) -> Self {
        let paths = dirs.iter().map(|path| (path, false)).chain(origins.signed_plugins.iter().map(|path| (path, true)));
        let places = paths.map(|(path, must_be_signed)| Place { path: path.clone(), must_be_signed, listing: None });
        let (hashed, settings, names_image, verifier, warnings) = Default::default();
        Self {
            places: places.collect(),
            key_files: origins.plugin_key.clone(),
            hashed,
            settings,
            names_image,
            verifier,
            warnings,
        }
    }

    pub fn places(&self) -> impl Iterator<Item = &PathBuf> {
        self.places.iter().map(|place| &place.path)
    }

    /// Whether each place has been listed, or found not to exist.
    pub fn has_listed_all(&self) -> bool {
        self.places.iter().all(|place| place.listing.is_some())
    }

    pub fn scan(&mut self, loaded: &Loaded) -> BTreeMap<String, PluginFiles> {
        let mut warnings: BTreeSet<_> = self.places.iter_mut().filter_map(|place| place.relist().err()).collect();
        let mut keys = Keys::default();
        warnings
            .extend(self.key_files.iter().filter_map(|path| keys.add(path).err()).map(|error| format!("{error:#}")));

        let mut admitted = loaded.names.clone();
        let mut admit = |name: &str, path: &Path| {
            let problem = if !is_label_value(name) {
                "a name has up to 63 letters, digits and `-_.`".into()
            } else if admitted.len() >= MAX_PLUGINS && !admitted.contains(name) {
                format!("there are {MAX_PLUGINS} plugins already")
            } else {
                admitted.insert(name.into());
                return true;
            };
            warnings.insert(format!("{} is ignored: {problem}", path.display()));
            false
        };
        let mut paths: BTreeMap<&str, Paths> = BTreeMap::new();
        for place in &self.places {
            for (name, path) in place.with_extension("wasm").filter(|(name, path)| admit(name, path)) {
                paths.insert(name, Paths { wasm: Some((path, place)), settings: None });
            }
            // A later folder may hold only the settings file, for a plugin that the agent's own image ships.
            for (name, path) in place.with_extension("yml").chain(place.with_extension("yaml")) {
                let mut names_image = || {
                    let read = || read_settings(path).map(|file| Settings::names_image(&file.content));
                    loaded.from_images.contains(name) || self.names_image.get(path, read) == Ok(true)
                };
                if paths.contains_key(name) || (names_image() && admit(name, path)) {
                    paths.entry(name).or_default().settings = Some((path, place));
                }
            }
        }
        warnings.difference(&self.warnings).for_each(|warning| tracing::warn!("{}", one_line(warning)));
        self.warnings = warnings;

        let mut found = BTreeMap::new();
        for (name, Paths { wasm, settings }) in paths {
            let artifact = wasm.ok_or_else(|| format!("the settings file names no image, and there is no {name}.wasm"));
            let artifact = artifact.and_then(|(path, place)| {
                let wasm = self.hashed.get(path, || WasmFile::read(path))?;
                let signer = place.must_be_signed.then(|| self.verifier.signer_of(&wasm, &keys)).transpose()?;
                Ok(Artifact::of_file(wasm, signer))
            });
            let Some((_, last_place)) = settings.or(wasm) else { continue };
            let files = PluginFiles {
                wasm: artifact,
                settings: settings.map(|(path, _)| self.settings.get(path, || read_settings(path))).transpose(),
                is_named: wasm.is_some_and(|(path, _)| *path == last_place.path),
                keys: last_place.must_be_signed.then(|| keys.clone()),
            };
            found.insert(name.into(), files);
        }
        let exists = |path: &Path| self.places.iter().flat_map(|place| &place.listing).flatten().any(|it| it == path);
        self.hashed.0.retain(|path, _| exists(path));
        self.settings.0.retain(|path, _| exists(path));
        self.names_image.0.retain(|path, _| exists(path));
        self.verifier.retain(exists);
        found
    }
}

impl Place {
    fn relist(&mut self) -> Result<(), String> {
        let listed = list(&self.path).map(|current| self.listing = Some(current));
        listed.map_err(|error| {
            // A folder that is unreadable for now has not been emptied.
            if error.kind() == ErrorKind::NotFound {
                self.listing = Some(Vec::new());
            }
            unreadable(&self.path, error)
        })
    }

    /// Hidden names are drafts, editors' leftovers and a ConfigMap's `..data`.
    fn with_extension(&self, extension: &'static str) -> impl Iterator<Item = (&str, &PathBuf)> {
        let paths = self.listing.iter().flatten().filter(move |path| path.extension() == Some(extension.as_ref()));
        paths.filter_map(|path| Some((path.file_stem()?.to_str()?, path))).filter(|(name, _)| !name.starts_with('.'))
    }
}

/// What was worked out from each file, for as long as the file stays the same.
struct Memo<T>(BTreeMap<PathBuf, (Stamp, T)>);

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T: Clone> Memo<T> {
    fn get(&mut self, path: &Path, read: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
        let stamp = path.metadata().ok().as_ref().and_then(reliable_stamp);
        if let Some((_, known)) = self.0.get(path).filter(|(old, _)| stamp == Some(*old)) {
            return Ok(known.clone());
        }
        let value = read()?;
        self.0.extend(stamp.map(|stamp| (path.into(), (stamp, value.clone()))));
        Ok(value)
    }
}

fn reliable_stamp(file: &Metadata) -> Option<Stamp> {
    let changed = UNIX_EPOCH + Duration::from_secs(file.ctime().try_into().ok()?);
    let is_fresh = SystemTime::now().duration_since(changed).is_ok_and(|age| age < TIMESTAMP_RESOLUTION);
    (!is_fresh).then(|| (file.dev(), file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
}

fn list(place: &Path) -> io::Result<Vec<PathBuf>> {
    match std::fs::read_dir(place) {
        Ok(entries) => {
            let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
            paths.sort_unstable();
            Ok(paths)
        }
        Err(error)
            if error.kind() == ErrorKind::NotADirectory
                && EXTENSIONS.iter().any(|it| place.extension() == Some(it.as_ref())) =>
        {
            let paths = EXTENSIONS.map(|extension| place.with_extension(extension));
            Ok(paths.into_iter().filter(|path| path.symlink_metadata().is_ok()).collect())
        }
        Err(error) => Err(error),
    }
}

fn read_settings(path: &Path) -> Result<SettingsFile, String> {
    let content = file::read_regular(path, MAX_SETTINGS_BYTES).map_err(|error| unreadable(path, error))?;
    Ok(SettingsFile { path: path.into(), content })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_later_folder_wins_a_name_or_only_its_settings() {
        let root = tempfile::tempdir().unwrap();
        let places = ["one", "two"].map(|name| root.path().join(name));
        places.iter().for_each(|place| std::fs::create_dir(place).unwrap());
        for file in
            "one/a.wasm one/a.yaml one/b.wasm one/b.yaml two/a.wasm two/b.yml two/.c.wasm two/d=.wasm".split(' ')
        {
            std::fs::write(root.path().join(file), file).unwrap();
        }
        let found = Scanner::new(&places, &Origins::default()).scan(&Loaded::default());
        assert_eq!(found.keys().collect::<Vec<_>>(), ["a", "b"]);
        assert_eq!(found["a"].wasm.as_ref().unwrap().wasm.path, places[1].join("a.wasm"));
        assert_eq!(found["a"].settings, Ok(None));
        assert_eq!(found["b"].settings.clone().unwrap().unwrap().content, b"two/b.yml");
    }

    #[test]
    fn what_is_no_regular_file_is_reported_and_never_waited_for() {
        let folder = tempfile::tempdir().unwrap();
        rustix::fs::mkfifoat(rustix::fs::CWD, folder.path().join("a.wasm"), rustix::fs::Mode::RWXU).unwrap();
        std::os::unix::fs::symlink("missing", folder.path().join("a.yaml")).unwrap();
        let found =
            Scanner::new(&[folder.path().into()], &Origins::default()).scan(&Loaded::default()).remove("a").unwrap();
        assert!(found.wasm.unwrap_err().contains("not a regular file"));
        assert!(found.settings.unwrap_err().contains("a.yaml"));
    }
}
