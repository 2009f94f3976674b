//! Prints the scores of the points X Y..., computed as one batch.
mod classifier;

use classifier::Classifier;
use std::{env, error::Error};

fn main() -> Result<(), Box<dyn Error>> {
    let words = env::args().skip(1);
    let numbers: Vec<f32> = words.map(|word| word.parse()).collect::<Result<_, _>>()?;
    if numbers.len() % 2 != 0 {
        return Err("each point needs an X and a Y".into());
    }
    let points: Vec<_> = numbers.chunks(2).map(|xy| [xy[0], xy[1]]).collect();
    for [right, left, above] in Classifier::new()?.run(&points)? {
        println!("right {right:.4}, left {left:.4}, above {above:.4}");
    }
    Ok(())
}
