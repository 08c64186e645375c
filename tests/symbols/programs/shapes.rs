extern "C" {
    fn probe(number: i32);
}

mod shapes {
    pub static mut AREAS: [u64; 9000] = [0; 9000]; // @areas

    pub struct Circle;

    impl Circle {
        #[inline(always)]
        pub fn measure(&self) {
            unsafe { crate::probe(1) } // @measure
        }
    }

    #[inline(never)]
    pub fn draw() {
        Circle.measure(); // @draw
        unsafe { std::ptr::read_volatile(&std::ptr::addr_of_mut!(AREAS)) };
    }
}

fn main() {
    shapes::draw();
}
