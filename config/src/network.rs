use std::net::IpAddr;

/// Whether an address lies outside any machine's own networks.
pub fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => {
            let is_reserved = matches!(
                address.octets(),
                [0 | 224.., ..]
                    | [100, 64..=127, ..]
                    | [192, 0, 0, _]
                    | [198, 18 | 19, ..]
                    | [168, 63, 129, 16]
            );
            !(is_reserved
                || address.is_private()
                || address.is_loopback()
                || address.is_link_local()
                || address.is_documentation())
        }
        // Only global unicast, and none of it that wraps an IPv4 address.
        IpAddr::V6(address) => {
            matches!(address.segments(), [0x2000..=0x3fff, ..])
                && !matches!(address.segments(), [0x2002, ..] | [0x2001, 0 | 0xdb8, ..])
        }
    }
}

#[cfg(test)]
#[test]
fn only_addresses_on_the_internet_are_public() {
    let own = "127.0.0.1 10.1.2.3 172.16.0.1 192.168.1.1 169.254.0.1 100.64.0.1 0.0.0.0 255.255.255.255 ::1 :: fd00::1 fe80::1 \
        ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1::";
    own.split(' ').for_each(|address| assert!(!is_public(address.parse().unwrap()), "{address}"));
    ["140.82.112.3", "2606:50c0::1"].iter().for_each(|address| assert!(is_public(address.parse().unwrap())));
}
