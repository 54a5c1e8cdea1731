/** A cleaned message. Times are milliseconds since 1970. */
public class Reading {
    public String serial;
    public String id;
    public long ts;
    public long received;
    public String state;
}
