volatile int leaves;

void leaf(int n) { leaves += n; }
