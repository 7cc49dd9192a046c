//! The passwords that are valid now, and the file that they come from.

use std::path::Path;

use subtle::ConstantTimeEq;

use crate::{Error, Password};

/// What a password lets its client do, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rights {
    ReadOnly,
    Full,
}

/// How the lines after the first begin. Without such a mark, a remark could become a password.
const MARKS: [(&str, Rights); 2] = [("also:", Rights::Full), ("read-only:", Rights::ReadOnly)];

/// It has no `Debug`, so that none can reach a log.
#[derive(Default)]
pub(crate) struct Passwords(Vec<(Vec<u8>, Rights)>);

impl Passwords {
    pub(crate) fn load(source: &Password) -> Result<Self, Error> {
        match source {
            Password::Fixed(password) => Ok(Self(vec![(password.clone(), Rights::Full)])),
            Password::File(path) => {
                Self::read(path).map_err(|cause| Error::PasswordFile { path: path.clone(), cause })
            }
        }
    }

    fn read(path: &Path) -> Result<Self, String> {
        let text = std::fs::read_to_string(path).map_err(|cause| cause.to_string())?;
        let mut lines = text.trim_start_matches('\u{FEFF}').lines();
        let first =
            lines.next().filter(|line| !line.is_empty()).ok_or("the first line is empty")?;
        // It would give all rights to whoever knows the rest of the line.
        if first.starts_with("read-only:") {
            return Err("the first line must be the main password, and not a read-only one".into());
        }
        let mut passwords = vec![(first.into(), Rights::Full)];
        for (number, line) in (2..).zip(lines) {
            let marked = |(mark, rights)| Some((line.strip_prefix(mark)?.trim_start(), rights));
            match MARKS.into_iter().find_map(marked) {
                Some(("", _)) => return Err(format!("the password on line {number} is empty")),
                Some((password, rights)) => passwords.push((password.into(), rights)),
                None if line.trim().is_empty() || line.starts_with('#') => {}
                None => tracing::warn!(
                    "line {number} of {} is ignored: a further password needs `also:` or `read-only:` before it",
                    path.display()
                ),
            }
        }
        Ok(Self(passwords))
    }

    /// It compares with all, so the time does not tell which one matched.
    pub(crate) fn rights_of(&self, offered: &[u8]) -> Option<Rights> {
        let matching = self.0.iter().filter(|(password, _)| is_password(offered, password));
        matching.map(|(_, rights)| *rights).max()
    }
}

/// The time depends only on the length of what was offered.
fn is_password(offered: &[u8], password: &[u8]) -> bool {
    let same_length = (offered.len() as u64).ct_eq(&(password.len() as u64));
    offered
        .iter()
        .zip(password.iter().cycle())
        .fold(same_length, |same, (a, b)| same & a.ct_eq(b))
        .into()
}
