//! How much text goes to the terminal's clipboard.

use crate::text;
use crate::tui::terminal::ExtraOutput;

/// In base64 this is below the 100,000 bytes at which some terminals drop the sequence.
const LIMIT_KIB: usize = 64;

#[derive(Debug, PartialEq, thiserror::Error)]
pub(super) enum CopyError {
    #[error("There is nothing to copy")]
    Empty,
    #[error("Too large to copy: the limit is {LIMIT_KIB} KiB")]
    TooLarge,
}

/// Copies all of `lines` or, of a stream, as many of the last as fit. Returns what to tell the user.
pub(super) fn copy(output: &mut ExtraOutput, lines: &[String], is_stream: bool) -> Result<String, CopyError> {
    if lines.is_empty() {
        return Err(CopyError::Empty);
    }
    let mut size = 0;
    let fitting = lines.iter().rev().take_while(|line| {
        size += line.len() + 1;
        size <= LIMIT_KIB * 1024
    });
    let (left_out, copied) = lines.split_at(lines.len() - fitting.count());
    let mut what = text::count(copied.len(), "line");
    if !left_out.is_empty() {
        if !is_stream {
            return Err(CopyError::TooLarge);
        }
        what = format!("the last {what} (the limit is {LIMIT_KIB} KiB)");
    }
    output.clipboard = Some(copied.join("\n") + "\n");
    // A terminal does not say whether it took them.
    Ok(format!("Sent {what} to the terminal's clipboard"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn past_the_limit_a_stream_loses_its_start_and_a_document_is_refused() {
        let (mut output, lines) = (ExtraOutput::default(), Vec::from_iter((0..100).map(|n| format!("{n:01023}"))));
        assert_eq!(copy(&mut output, &lines, false).unwrap_err().to_string(), "Too large to copy: the limit is 64 KiB");
        assert_eq!(output.clipboard, None);
        assert!(copy(&mut output, &lines, true).unwrap().contains("the last 64 lines"));
        assert!(output.clipboard.unwrap().ends_with("099\n"));
    }
}
