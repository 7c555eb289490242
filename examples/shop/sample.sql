-- A customer to try it with.
INSERT OR IGNORE INTO customers (id, phone, link_code) VALUES (1, '15550001001', 'try-me');
INSERT OR IGNORE INTO orders VALUES
    (1, 1, 'Kettle', 3900), (2, 1, 'Pan', 5500), (3, 1, 'Knife', 2400), (4, 1, 'Mixer', 18900);
