//! Git's pkt-line framing: four hex digits of length, then the data.

use std::fmt;
use std::io::Write as _;

use crate::{Error, Result};

const MAX_LEN: usize = 65520;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Packet<T> {
    Data(T),
    Flush,
    Delimiter,
}

#[derive(Debug, Clone, Copy)]
pub enum Band {
    Data = 1,
    Progress = 2,
    Error = 3,
}

/// A packet, and how many bytes it takes up.
pub type Parsed<'a> = (Packet<&'a [u8]>, usize);

/// The packet at the start of `bytes`, or `None` if it is not all there yet.
pub fn parse(bytes: &[u8]) -> Result<Option<Parsed<'_>>> {
    let Some(digits) = bytes.first_chunk::<4>() else { return Ok(None) };
    match const_hex::decode_to_array(digits).map(|len| usize::from(u16::from_be_bytes(len))) {
        Ok(0) => Ok(Some((Packet::Flush, 4))),
        Ok(1) => Ok(Some((Packet::Delimiter, 4))),
        Ok(len @ 4..=MAX_LEN) => Ok(bytes.get(4..len).map(|data| (Packet::Data(data), len))),
        _ => Err(Error::invalid(format!("\"{}\" is not the length of a git packet", digits.escape_ascii()))),
    }
}

/// Packets being put together.
#[derive(Default)]
pub struct Packets(pub Vec<u8>);

impl Packets {
    /// Adds a line of text, cut to fit one packet.
    pub fn line(&mut self, text: impl fmt::Display) -> &mut Self {
        let start = self.0.len();
        write!(self.0, "0000{text}").expect("a vector takes any write");
        self.0.truncate(start + MAX_LEN - 1);
        self.0.push(b'\n');
        self.close(start)
    }

    /// Adds `data` on a side band. Empty data still makes a packet, which serves as a keepalive.
    pub fn band(&mut self, band: Band, data: &[u8]) -> &mut Self {
        self.0.reserve(data.len() + 5 * (1 + data.len() / (MAX_LEN - 5)));
        for piece in data.chunks(MAX_LEN - 5).chain(data.is_empty().then_some(data)) {
            let start = self.0.len();
            self.0.extend([0, 0, 0, 0, band as u8]);
            self.0.extend_from_slice(piece);
            self.close(start);
        }
        self
    }

    pub fn flush(&mut self) -> &mut Self {
        self.0.extend(b"0000");
        self
    }

    pub fn delimiter(&mut self) -> &mut Self {
        self.0.extend(b"0001");
        self
    }

    /// Fills in the length of the packet that runs from `start` to the end.
    fn close(&mut self, start: usize) -> &mut Self {
        let len = (self.0.len() - start) as u16;
        self.0[start..start + 4]
            .copy_from_slice(const_hex::Buffer::<2>::new().format(&len.to_be_bytes()).as_bytes());
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn side_band_data_of_any_length_comes_back_whole() {
        for len in [0, 1, MAX_LEN - 6, MAX_LEN - 5, MAX_LEN - 4, 3 * MAX_LEN] {
            let sent: Vec<u8> = (0..len).map(|at| at as u8).collect();
            let mut packets = Packets::default();
            packets.band(Band::Data, &sent).flush();
            let (mut rest, mut received) = (&packets.0[..], Vec::new());
            while let Some((Packet::Data(data), len)) = parse(rest).unwrap() {
                assert_eq!(parse(&rest[..len - 1]).unwrap(), None);
                received.extend_from_slice(&data[1..]);
                rest = &rest[len..];
            }
            assert_eq!((received, rest), (sent, &b"0000"[..]));
        }
    }

    #[test]
    fn a_bad_length_is_refused() {
        for bad in [b"0003", b"ffff", b"zzzz", b"0x04"] {
            assert!(parse(bad).is_err());
        }
    }
}
