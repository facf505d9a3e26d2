//! Sets written as text.

use super::{AnySet, Ball, BoxSet, CappedSimplex, L1Ball, Polytope, Simplex};
use crate::Error;

const FORMS: &str = "ball:R, box:LO:HI, simplex, capped-simplex:CAP, l1:R or polytope:LO:HI:A1,A2<=B;...";

fn number(text: &str) -> Result<f64, Error> {
    text.trim()
        .parse()
        .map_err(|_| Error::invalid("the set", format!("has {text:?} where a number belongs; write {FORMS}")))
}

fn half_space(text: &str) -> Result<(Vec<f64>, f64), Error> {
    let unreadable =
        || Error::invalid("the set", format!("has {text:?} where a half-space such as 1,2<=3 belongs"));
    let (normal, offset) = text.split_once("<=").ok_or_else(unreadable)?;
    Ok((normal.split(',').map(number).collect::<Result<_, _>>()?, number(offset)?))
}

impl AnySet {
    /// Reads `ball:R`, `box:LO:HI`, `simplex`, `capped-simplex:CAP`, `l1:R`, or `polytope:LO:HI:` followed by
    /// half-spaces such as `1,2<=3` with `;` between them.
    ///
    /// ```
    /// use regretta::sets::{AnySet, Set};
    /// assert_eq!(AnySet::parse("box:-1:1", 4)?.diameter(), 4.0);
    /// # Ok::<(), regretta::Error>(())
    /// ```
    pub fn parse(description: &str, dimension: usize) -> Result<Self, Error> {
        let lower = description.to_ascii_lowercase().replace('_', "-");
        let cube = |low, high| BoxSet::cube(dimension, number(low)?, number(high)?);
        Ok(match lower.split(':').map(str::trim).collect::<Vec<_>>()[..] {
            ["ball", radius] => Ball::new(dimension, number(radius)?)?.into(),
            ["box", low, high] => cube(low, high)?.into(),
            ["simplex"] => Simplex::new(dimension)?.into(),
            ["capped-simplex", cap] => CappedSimplex::new(dimension, number(cap)?)?.into(),
            ["l1", radius] => L1Ball::new(dimension, number(radius)?)?.into(),
            ["polytope", low, high, cuts] => {
                let cuts = cuts.split(';').filter(|cut| !cut.trim().is_empty()).map(half_space);
                Polytope::new(cube(low, high)?, &cuts.collect::<Result<Vec<_>, _>>()?)?.into()
            }
            _ => return Err(Error::invalid("the set", format!("must be {FORMS}, got {description:?}"))),
        })
    }
}
