! Faults in pages of arrays whose indexes do not start at 0, and whose first index varies fastest.
module fields
    real(8) :: grid(1000, 8), line(-5:9000)
end module

program layouts
    use fields
    grid(3, 5) = 1
    line(4000) = 1
end program
