//! A safe wrapper around the functions of classifier.h.
use std::ffi::{c_char, c_int, c_void, CStr};
use std::ptr;

const INGOT_OK: c_int = 0;

#[repr(C)]
struct Dims {
    batch: i64,
}

extern "C" {
    fn classifier_create(options: *const c_void, net: *mut *mut c_void) -> c_int;
    fn classifier_run(net: *mut c_void, dims: &Dims, points: *const f32, scores: *mut f32)
        -> c_int;
    fn classifier_error(net: *const c_void) -> *const c_char;
    fn classifier_destroy(net: *mut c_void);
}

pub struct Classifier(*mut c_void);

// SAFETY: an instance may move between threads, and `&mut self` keeps it to one at a time.
unsafe impl Send for Classifier {}

impl Classifier {
    pub fn new() -> Result<Self, String> {
        let mut net = Self(ptr::null_mut());
        // SAFETY: the options may be null, and a failure leaves the instance null.
        let status = unsafe { classifier_create(ptr::null(), &mut net.0) };
        net.check(status).map(|()| net)
    }

    pub fn run(&mut self, points: &[[f32; 2]]) -> Result<Vec<[f32; 3]>, String> {
        let mut scores = vec![[0.0; 3]; points.len()];
        let batch = points.len() as i64;
        let (input, output) = (points.as_ptr().cast(), scores.as_mut_ptr().cast());
        // SAFETY: both tensors have `batch` rows.
        let status = unsafe { classifier_run(self.0, &Dims { batch }, input, output) };
        self.check(status).map(|()| scores)
    }

    fn check(&self, status: c_int) -> Result<(), String> {
        if status == INGOT_OK {
            return Ok(());
        }
        // SAFETY: the instance may be null, and the message is copied before any other call.
        let message = unsafe { CStr::from_ptr(classifier_error(self.0)) };
        Err(message.to_string_lossy().into_owned())
    }
}

impl Drop for Classifier {
    fn drop(&mut self) {
        // SAFETY: this is the instance's only owner, and null is allowed.
        unsafe { classifier_destroy(self.0) }
    }
}
