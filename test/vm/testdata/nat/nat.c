/*
 * Reads 4321 bytes of /dev/zero. Then, for each port that it is given, it asks for a UDP connection from that port of
 * 10.0.0.1, whose source is to be translated to 10.0.0.1-10.0.0.9 and the ports 1000-2000. It sends no packet.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_conntrack.h>
#include <linux/netlink.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct {
	struct nlmsghdr header;
	struct nfgenmsg family;
	char attributes[512];
} message;

static struct nlattr *put(int type, const void *data, int size)
{
	struct nlattr *a = (void *)((char *)&message + message.header.nlmsg_len);

	*a = (struct nlattr){ NLA_HDRLEN + size, type };
	memcpy(a + 1, data, size);
	message.header.nlmsg_len += NLA_ALIGN(a->nla_len);
	return a;
}

static void put16(int type, uint16_t n) { n = htons(n), put(type, &n, 2); }
static void put32(int type, uint32_t n) { n = htonl(n), put(type, &n, 4); }
static struct nlattr *begin(int type) { return put(type | NLA_F_NESTED, "", 0); }
static void end(struct nlattr *a) { a->nla_len = (char *)&message + message.header.nlmsg_len - (char *)a; }

static void tuple(int type, uint32_t from, int from_port, uint32_t to, int to_port)
{
	struct nlattr *outer = begin(type), *inner = begin(CTA_TUPLE_IP);

	put32(CTA_IP_V4_SRC, from), put32(CTA_IP_V4_DST, to), end(inner);
	inner = begin(CTA_TUPLE_PROTO);
	put(CTA_PROTO_NUM, &(char){ IPPROTO_UDP }, 1);
	put16(CTA_PROTO_SRC_PORT, from_port), put16(CTA_PROTO_DST_PORT, to_port), end(inner), end(outer);
}

int main(int argc, char **argv)
{
	static char buffer[4321];
	int fd = socket(AF_NETLINK, SOCK_RAW, NETLINK_NETFILTER);

	if (read(open("/dev/zero", O_RDONLY), buffer, sizeof buffer) != sizeof buffer)
		return 1;
	for (int i = 1; i < argc; i++) {
		struct {
			struct nlmsghdr header;
			struct nlmsgerr verdict;
		} reply;

		message.header = (struct nlmsghdr){ NLMSG_LENGTH(sizeof message.family), NFNL_SUBSYS_CTNETLINK << 8 | IPCTNL_MSG_CT_NEW,
						    NLM_F_REQUEST | NLM_F_CREATE | NLM_F_ACK };
		message.family.nfgen_family = AF_INET;
		tuple(CTA_TUPLE_ORIG, 0x0a000001, atoi(argv[i]), 0x0a000101, 53);
		tuple(CTA_TUPLE_REPLY, 0x0a000101, 53, 0x0a000001, atoi(argv[i]));
		put32(CTA_TIMEOUT, 600);
		struct nlattr *nat = begin(CTA_NAT_SRC);
		put32(CTA_NAT_V4_MINIP, 0x0a000001), put32(CTA_NAT_V4_MAXIP, 0x0a000009);
		struct nlattr *ports = begin(CTA_NAT_PROTO);
		put16(CTA_PROTONAT_PORT_MIN, 1000), put16(CTA_PROTONAT_PORT_MAX, 2000), end(ports), end(nat);
		if (send(fd, &message, message.header.nlmsg_len, 0) < 0 || recv(fd, &reply, sizeof reply, 0) < 0 || reply.verdict.error)
			return 2;
	}
	return 0;
}
