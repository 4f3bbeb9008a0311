/*
 * A module to probe. Writing a number N to /sys/module/specimen/parameters/trigger makes these calls, in this order:
 *
 *	specimen_handle(order, N)	order is {id N, quantity N + 1, name "widget", label "crate", size {3, 4}}
 *	specimen_twice(N + 100)		inlined in specimen_first; gives 2N + 200
 *	specimen_twice(N + 200)		inlined in specimen_second; gives 2N + 400
 *	specimen_price(order, 7)	a clone; gives 7 (N + 1) + N
 *
 * specimen_handle returns the sum, 12N + 607, which the parameter "result" then holds. specimen_calls counts the
 * writes before this one. Loading the module calls specimen_setup(42), which is in .init.text.
 */
#include <linux/kernel.h>
#include <linux/module.h>

struct specimen_order {
	int id;
	long quantity;
	const char *name;
	char label[8];
	struct {
		short width, height;
	} size;
};

int specimen_calls;
static long result;
static volatile long sink;

static __always_inline long specimen_twice(long value)
{
	sink = value;
	return 2 * value;
}

noinline long specimen_first(long n)
{
	return specimen_twice(n + 100);
}

noinline long specimen_second(long n)
{
	return specimen_twice(n + 200);
}

/* gcc passes the two members in place of the pointer, and folds the constant in. */
static noinline long specimen_price(const struct specimen_order *order, int rate)
{
	long price = order->quantity * rate;

	sink = price;
	return price + order->id;
}

noinline long specimen_handle(struct specimen_order *order, int n)
{
	long total = specimen_first(n);

	total += specimen_second(n);
	total += specimen_price(order, 7);
	specimen_calls++;
	return total;
}

static int specimen_trigger(const char *text, const struct kernel_param *param)
{
	struct specimen_order order = { .name = "widget", .label = "crate", .size = { 3, 4 } };
	int error = kstrtoint(text, 10, &order.id);

	if (error)
		return error;
	order.quantity = order.id + 1;
	result = specimen_handle(&order, order.id);
	return 0;
}

static const struct kernel_param_ops trigger_ops = { .set = specimen_trigger };
module_param_cb(trigger, &trigger_ops, NULL, 0200);
module_param(result, long, 0444);

noinline int __init specimen_setup(int seed)
{
	result = seed;
	return 0;
}

static int __init specimen_init(void)
{
	return specimen_setup(42);
}

static void __exit specimen_exit(void)
{
}

module_init(specimen_init);
module_exit(specimen_exit);
MODULE_DESCRIPTION("Functions for probescript's tests to probe");
/* The kernel turns tracing features off for a module whose licence it does not know as free. */
MODULE_LICENSE("Dual MIT/GPL");
