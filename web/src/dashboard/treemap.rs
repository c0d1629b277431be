//! Divides a rectangle among weights, in parts that are near to square (Bruls, Huizing and van Wijk, 2000).

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Rect {
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
}

/// `weights` are above zero, and largest first.
pub fn squarify(mut space: Rect, mut weights: &[f64]) -> Vec<Rect> {
    let (mut parts, mut rest) = (Vec::with_capacity(weights.len()), weights.iter().sum::<f64>());
    while !weights.is_empty() {
        let is_wide = space.width > space.height;
        let (short, long) = if is_wide { (space.height, space.width) } else { (space.width, space.height) };
        // How far from square the worst part of a row is.
        let skew = |row: &[f64], sum: f64| {
            let ratio = |weight: f64| (long * sum / rest) / (short * weight / sum);
            ratio(row[row.len() - 1]).max(1.0 / ratio(row[0]))
        };
        let (mut count, mut sum) = (1, weights[0]);
        while count < weights.len()
            && skew(&weights[..=count], sum + weights[count]) <= skew(&weights[..count], sum)
        {
            (count, sum) = (count + 1, sum + weights[count]);
        }
        let (depth, mut along) = (long * sum / rest, 0.0);
        for length in weights[..count].iter().map(|weight| short * weight / sum) {
            parts.push(if is_wide {
                Rect { y: space.y + along, width: depth, height: length, ..space }
            } else {
                Rect { x: space.x + along, width: length, height: depth, ..space }
            });
            along += length;
        }
        space = if is_wide {
            Rect { x: space.x + depth, width: space.width - depth, ..space }
        } else {
            Rect { y: space.y + depth, height: space.height - depth, ..space }
        };
        (weights, rest) = (&weights[count..], rest - sum);
    }
    parts
}

impl Rect {
    /// Less by `side` all round, and by `top` more above.
    pub fn inset(self, side: f64, top: f64) -> Self {
        let (width, height) = ((self.width - 2.0 * side).max(0.5), (self.height - 2.0 * side - top).max(0.5));
        Self { x: self.x + side, y: self.y + side + top, width, height }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_part_has_its_share_of_the_area_and_none_is_a_sliver() {
        let weights = [6.0, 6.0, 4.0, 3.0, 2.0, 2.0, 1.0];
        for (part, weight) in
            squarify(Rect { width: 6.0, height: 4.0, ..Rect::default() }, &weights).iter().zip(weights)
        {
            assert!((part.width * part.height - weight).abs() < 1e-9);
            assert!(part.x + part.width < 6.001 && part.y + part.height < 4.001);
            assert!((1.0 / 3.0..3.0).contains(&(part.width / part.height)));
        }
    }
}
