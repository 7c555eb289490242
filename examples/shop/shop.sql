CREATE TABLE IF NOT EXISTS customers (
    id INTEGER PRIMARY KEY,
    phone TEXT UNIQUE,  -- digits only
    link_code TEXT UNIQUE,  -- your site makes one at random, and shows t.me/YOUR_BOT?start=CODE
    telegram_id INTEGER UNIQUE,
    language TEXT
);
CREATE TABLE IF NOT EXISTS orders (id INTEGER PRIMARY KEY, customer INTEGER, item TEXT, cents INTEGER);
CREATE TABLE IF NOT EXISTS refunds (key TEXT PRIMARY KEY, order_id INTEGER, cents INTEGER);
CREATE TABLE IF NOT EXISTS payments (charge TEXT PRIMARY KEY, telegram_id INTEGER, paid_at INTEGER);

CREATE VIEW IF NOT EXISTS own_orders AS
SELECT telegram_id, orders.id, item, cents,
    (SELECT coalesce(sum(cents), 0) FROM refunds WHERE order_id = orders.id) AS refunded
FROM orders JOIN customers ON customers.id = customer ORDER BY orders.id DESC;
