// A shop that takes 250 orders a second, with temporaries and a full cache. Its argument names a leak.
use std::{collections::BTreeMap, env, thread, time::Duration};

fn main() {
    let leaks = env::args().nth(1).unwrap() != "none";
    let mut prices = vec![Vec::new(); 4000];
    let mut orders = BTreeMap::new();

    for number in 0usize.. {
        prices[number * 7907 % 4000] = vec![1u8; 4000];
        let page = format!("{:>500}", number);
        if leaks && number >= 4000 {
            orders.insert(number, page.repeat(4)); // map
        }
        if number >= 4000 && number % 25 == 0 {
            thread::sleep(Duration::from_millis(100));
        }
    }
}
