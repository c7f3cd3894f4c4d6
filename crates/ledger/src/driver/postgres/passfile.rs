//! libpq's password file: lines of `host:port:database:user:password`.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// The password of the first line that matches. Like libpq, it ignores a file that others can read.
pub(super) fn password(file: &Path, wanted: [&str; 4]) -> Option<String> {
    file.metadata().ok().filter(|found| found.is_file() && found.permissions().mode() & 0o077 == 0)?;
    let text = std::fs::read(file).ok()?;
    String::from_utf8_lossy(&text).lines().filter(|line| !line.starts_with('#')).find_map(|mut line| {
        for wanted in wanted {
            line = line.strip_prefix("*:").or_else(|| {
                let (value, rest) = field(line);
                rest.filter(|_| value == wanted)
            })?;
        }
        Some(field(line).0)
    })
}

/// The first field without its backslashes, and what follows its colon.
fn field(line: &str) -> (String, Option<&str>) {
    let (mut value, mut letters) = (String::new(), line.chars());
    while let Some(letter) = letters.next() {
        match letter {
            ':' => return (value, Some(letters.as_str())),
            '\\' => value.push(letters.next().unwrap_or('\\')),
            _ => value.push(letter),
        }
    }
    (value, None)
}
