/* Never run: its functions give names to the addresses of made-up recordings. */
static volatile int counter;

#define FUNCTION(name, symbol)                                                                     \
    void name(void) __asm__("\"" symbol "\"");                                                     \
    void name(void)                                                                                \
    {                                                                                              \
        counter += __LINE__;                                                                       \
    }

FUNCTION(alpha, "alpha")
FUNCTION(beta, "beta")
FUNCTION(delta, "delta")
FUNCTION(omega, "omega")
FUNCTION(wide, "計算する")
FUNCTION(hostile, "evil\033[2J|name")

int main(void)
{
    return counter;
}
