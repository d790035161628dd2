//! Finding a file by its build id or debug link, in the places that gdb and perf use.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::elf::{Image, Location, open_regular};

const DEBUG_ROOT: &str = "/usr/lib/debug";

/// `ab/cdef…` for the build id `abcdef…`.
fn build_id_path(build_id: &[u8]) -> Option<String> {
    let (first, rest) = build_id.split_first()?;
    let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
    Some(format!(".build-id/{first:02x}/{rest}"))
}

/// Where a distribution installs the debug file with this build id.
fn system_path(build_id: &[u8]) -> Option<PathBuf> {
    Some(format!("{DEBUG_ROOT}/{}.debug", build_id_path(build_id)?).into())
}

/// The copy that `perf record` keeps of each file that it sampled.
pub(super) fn perf_cache_path(build_id: &[u8]) -> Option<PathBuf> {
    Some(
        std::env::home_dir()?
            .join(".debug")
            .join(build_id_path(build_id)?)
            .join("elf"),
    )
}

/// The separate file with `image`'s debug information, if one matches it.
pub(super) fn find(image: &Image) -> Option<Image> {
    image
        .build_id()
        .and_then(system_path)
        .into_iter()
        .chain(linked_paths(image).into_iter().flatten())
        .filter(|path| Some(path.as_path()) != image.location.path())
        .filter_map(|path| Image::open(Location::file(path)?))
        .find(|candidate| match (&image.build_id, &image.debug_link) {
            (Some(_), _) => candidate.build_id == image.build_id,
            (None, link) => link
                .as_ref()
                .is_some_and(|(_, sum)| checksum(candidate) == Some(*sum)),
        })
}

/// The file that `dwz` moved the shared parts of `image`'s debug information to.
pub(super) fn supplement(image: &Image) -> Option<Image> {
    let (name, build_id) = image.supplement_link.as_ref()?;
    let beside = image
        .location
        .path()?
        .parent()?
        .join(OsStr::from_bytes(name));
    [beside]
        .into_iter()
        .chain(system_path(build_id))
        .filter_map(|path| Image::open(Location::file(path)?))
        .find(|candidate| candidate.build_id() == Some(build_id))
}

fn linked_paths(image: &Image) -> Option<[PathBuf; 3]> {
    let name = OsStr::from_bytes(&image.debug_link.as_ref()?.0);
    let folder = image.location.path()?.parent()?;
    let mirror = Path::new(DEBUG_ROOT).join(folder.strip_prefix("/").ok()?);
    Some([
        folder.join(name),
        folder.join(".debug").join(name),
        mirror.join(name),
    ])
}

fn checksum(image: &Image) -> Option<u32> {
    let mut reader = flate2::CrcReader::new(open_regular(image.location.path()?)?.0);
    io::copy(&mut reader, &mut io::sink()).ok()?;
    Some(reader.crc().sum())
}
