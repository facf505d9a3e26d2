use proptest::prelude::*;
use regretta::numerics::vector::{advance, difference, squared_distance};
use regretta::sets::{AnySet, Set};

use crate::{all_sets, assert_near, draw, point_of, random, seeded};

#[track_caller]
fn assert_projects(description: &str, point: &[f64], expected: &[f64]) {
    let mut point = point.to_vec();
    AnySet::parse(description, point.len()).unwrap().project(&mut point);
    point.iter().zip(expected).for_each(|(&found, &expected)| assert_near(found, expected, 1e-12));
}

#[test]
fn simplex_projections_are_exact() {
    for set in ["simplex", "capped-simplex:1"] {
        assert_projects(set, &[0.4, 0.3, -0.4, 0.5], &[1.0 / 3.0, 7.0 / 30.0, 0.0, 13.0 / 30.0]);
        assert_projects(set, &[1e17, 0.0], &[1.0, 0.0]);
    }
    assert_projects("capped-simplex:0.5", &[1e17, 0.2, 0.0], &[0.5, 0.35, 0.15]);
    assert_projects("l1:1", &[-1e17, 0.0], &[-1.0, 0.0]);
}

#[test]
fn a_norm_that_overflows_still_projects() {
    assert_projects("ball:1", &[1e200, 1e200], &[0.5_f64.sqrt(); 2]);
    for set in all_sets() {
        let mut point = [1e300, -1e300, 1e200];
        set.project(&mut point);
        assert!(set.contains(&point), "{set:?}: {point:?}");
    }
}

#[test]
fn the_minimiser_of_a_zero_direction_is_in_the_set() {
    for set in all_sets() {
        let mut minimiser = [f64::NAN; 3];
        assert_eq!(set.minimise_linear(&[0.0; 3], &mut minimiser), 0.0);
        assert!(set.contains(&minimiser), "{set:?}");
    }
}

#[test]
fn empty_and_misspelt_sets_are_refused() {
    for text in [
        "ball:0",
        "ball:nan",
        "box:1:0",
        "capped-simplex:0.2",
        "polytope:0:1:1,1,1<=-1",
        "polytope:0:1:1<=1",
        "cube",
    ] {
        assert!(AnySet::parse(text, 3).is_err(), "{text}");
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn no_point_of_the_set_is_nearer_than_the_projection(seed: u64, exponent in -2..4) {
        let mut random = random(seed);
        for set in all_sets() {
            let size = 10.0_f64.powi(exponent);
            let outside = difference(&point_of(&set, &mut random), &draw(&mut random, 3, size));
            let mut nearest = outside.clone();
            set.project(&mut nearest);
            prop_assert!(set.contains(&nearest));
            let (outward, mut farthest) = (difference(&outside, &nearest), vec![0.0; 3]);
            set.minimise_linear(&difference(&nearest, &outside), &mut farthest);
            prop_assert!(advance(&outward, &nearest, &farthest) <= 1e-9 * (1.0 + size), "{set:?}");
        }
    }

    #[test]
    fn the_minimiser_the_diameter_and_the_balls_bound_every_point(seed: u64) {
        let mut random = random(seed);
        for set in all_sets() {
            let (direction, point, mut minimiser) = (draw(&mut random, 3, 1.0), point_of(&set, &mut random), vec![0.0; 3]);
            let (gap, outer, inner) = (set.minimise_linear(&direction, &mut minimiser), set.enclosing_ball(), set.inner_ball().unwrap());
            prop_assert!(set.contains(&minimiser) && gap < 1e-9);
            prop_assert!(advance(&direction, &minimiser, &point) >= -1e-9);
            prop_assert!(squared_distance(&point, &minimiser).sqrt() <= set.diameter() + 1e-9);
            prop_assert!(outer.contains(&point) && outer.contains(&minimiser));
            let mean = if set.has_fixed_sum() { direction.iter().sum::<f64>() / 3.0 } else { 0.0 };
            inner.minimise_linear(&difference(&direction, &[mean; 3]), &mut minimiser);
            prop_assert!(set.contains(&minimiser), "{set:?}");
        }
    }
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn a_description_is_refused_or_gives_a_set_that_works(
        text in "(ball|box|simplex|capped-simplex|l1|polytope)(:(-?[0-9]|0\\.[0-9]|1e-?[0-9]{1,3}|inf|)){0,2}(:((-?[0-9](e-?[0-9]{1,2})?,?){1,2}<=-?[0-9];?){0,3})?",
        dimension in 0..3_usize,
    ) {
        if let Ok(set) = AnySet::parse(&text, dimension) {
            let mut point = vec![3.0; dimension];
            set.project(&mut point);
            prop_assert!(point.iter().all(|entry| entry.is_finite()) && set.diameter().is_finite());
        }
    }
}
