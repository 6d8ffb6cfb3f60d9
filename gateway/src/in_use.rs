//! A map whose values exist only while someone holds them, such as a lock for each name.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, Weak};

/// A value for each key, which is forgotten when its last holder drops it.
pub struct InUse<K, V>(Mutex<HashMap<K, Weak<V>>>);

impl<K, V> Default for InUse<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash + Clone, V> InUse<K, V> {
    /// The value that others hold for `key`, or else a new one from `make`.
    pub fn get(&self, key: &K, make: impl FnOnce() -> Arc<V>) -> Arc<V> {
        let mut values = self.0.lock().expect("no holder panics");
        values.get(key).and_then(Weak::upgrade).unwrap_or_else(|| {
            values.retain(|_, value| value.strong_count() > 0);
            let value = make();
            values.insert(key.clone(), Arc::downgrade(&value));
            value
        })
    }
}
