// Each block has a size of its own, and the line that is to blame for it names that size.
use std::hint::black_box;

fn reserve<T>() -> Vec<T> {
    black_box(Vec::with_capacity(1000)) // 2000 4000
}

fn main() {
    let first = || black_box(vec![1u8; 1011]); // 1011
    let second = || black_box(vec![1u8; 1012]); // 1012
    black_box((first(), second(), reserve::<u16>(), reserve::<u32>()));
}
