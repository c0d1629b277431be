use std::collections::VecDeque;

use config::limits;

/// Keeps the start and the end of a stream of any length.
#[derive(Default)]
pub struct Log {
    start: Vec<u8>,
    end: VecDeque<u8>,
    pub total: u64,
}

impl Log {
    pub fn push(&mut self, bytes: &[u8]) {
        const START: usize = limits::LOG_BYTES / 4;
        const END: usize = limits::LOG_BYTES - START;
        let (start, rest) = bytes.split_at(bytes.len().min(START - self.start.len()));
        self.start.extend(start);
        self.end.extend(&rest[rest.len().saturating_sub(END)..]);
        self.end.drain(..self.end.len().saturating_sub(END));
        self.total += bytes.len() as u64;
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let left_out = self.total - (self.start.len() + self.end.len()) as u64;
        let gap = if left_out > 0 { format!("\n[{left_out} bytes are left out]\n") } else { String::new() };
        self.start.iter().chain(gap.as_bytes()).chain(&self.end).copied().collect()
    }
}
